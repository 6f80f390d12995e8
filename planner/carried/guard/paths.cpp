// The C library's functions that come down to one system call on a file.
#include <fcntl.h>
#include <sys/time.h>
#include <utime.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

using view::Word;

int set_times(int folder, const char* path, const timeval* times, int flags) {
  constexpr int kNanosecondsInMicrosecond = 1000;
  std::array<timespec, 2> finer{};
  for (size_t i = 0; times != nullptr && i < finer.size(); ++i)
    finer[i] = {times[i].tv_sec, times[i].tv_usec * kNanosecondsInMicrosecond};
  return guarded(SYS_utimensat, folder, path, times != nullptr ? finer.data() : nullptr, flags);
}

}  // namespace

// The function's own arguments are a, b, c, d and e, as far as it has them.
#define PLAN_AS_CALL(name, ...)                                                                         \
  PLAN_INTERPOSE(long, name, [[maybe_unused]] Word a, [[maybe_unused]] Word b, [[maybe_unused]] Word c, \
                 [[maybe_unused]] Word d, [[maybe_unused]] Word e) {                                    \
    return make_guarded(view::call_of(__VA_ARGS__));                                                    \
  }
#define PLAN_AS_CALL_WITH_64(name, ...) PLAN_AS_CALL(name, __VA_ARGS__) PLAN_ALSO_AS(name, name##64)
#define PLAN_AS_SAME_CALL(name) PLAN_AS_CALL(name, SYS_##name, a, b, c, d, e)

PLAN_AS_CALL_WITH_64(open, SYS_openat, AT_FDCWD, a, b, c)
PLAN_AS_CALL_WITH_64(openat, SYS_openat, a, b, c, d)
PLAN_AS_CALL_WITH_64(creat, SYS_openat, AT_FDCWD, a, O_WRONLY | O_CREAT | O_TRUNC, b)
PLAN_ALSO_AS(open, __open_2)
PLAN_ALSO_AS(open, __open64_2)
PLAN_ALSO_AS(openat, __openat_2)
PLAN_ALSO_AS(openat, __openat64_2)

PLAN_AS_CALL_WITH_64(stat, SYS_newfstatat, AT_FDCWD, a, b, 0)
PLAN_AS_CALL_WITH_64(lstat, SYS_newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW)
PLAN_AS_CALL_WITH_64(fstatat, SYS_newfstatat, a, b, c, d)
// Programs that were built for glibc before 2.33, as conda's and most wheels are, call these instead.
PLAN_AS_CALL_WITH_64(__xstat, SYS_newfstatat, AT_FDCWD, b, c, 0)
PLAN_AS_CALL_WITH_64(__lxstat, SYS_newfstatat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
PLAN_AS_CALL_WITH_64(__fxstatat, SYS_newfstatat, b, c, d, e)
PLAN_AS_CALL(__xmknod, SYS_mknodat, AT_FDCWD, b, c, *std::bit_cast<dev_t*>(d))
PLAN_AS_CALL(__xmknodat, SYS_mknodat, b, c, d, *std::bit_cast<dev_t*>(e))
PLAN_AS_SAME_CALL(statx)
PLAN_AS_CALL_WITH_64(statfs, SYS_statfs, a, b)
PLAN_AS_CALL(access, SYS_faccessat, AT_FDCWD, a, b)
PLAN_AS_CALL(readlink, SYS_readlinkat, AT_FDCWD, a, b, c)
PLAN_AS_SAME_CALL(readlinkat)
PLAN_ALSO_AS(readlink, __readlink_chk)
PLAN_ALSO_AS(readlinkat, __readlinkat_chk)
PLAN_AS_SAME_CALL(chdir)
PLAN_AS_SAME_CALL(getxattr)
PLAN_AS_SAME_CALL(lgetxattr)
PLAN_AS_SAME_CALL(listxattr)
PLAN_AS_SAME_CALL(llistxattr)
PLAN_AS_SAME_CALL(inotify_add_watch)

PLAN_AS_CALL(mkdir, SYS_mkdirat, AT_FDCWD, a, b)
PLAN_AS_SAME_CALL(mkdirat)
PLAN_AS_CALL(mknod, SYS_mknodat, AT_FDCWD, a, b, c)
PLAN_AS_SAME_CALL(mknodat)
PLAN_AS_CALL(mkfifo, SYS_mknodat, AT_FDCWD, a, b | S_IFIFO, 0)
PLAN_AS_CALL(mkfifoat, SYS_mknodat, a, b, c | S_IFIFO, 0)
PLAN_AS_CALL(symlink, SYS_symlinkat, a, AT_FDCWD, b)
PLAN_AS_SAME_CALL(symlinkat)
PLAN_AS_CALL(link, SYS_linkat, AT_FDCWD, a, AT_FDCWD, b, 0)
PLAN_AS_SAME_CALL(linkat)
PLAN_AS_CALL(unlink, SYS_unlinkat, AT_FDCWD, a, 0)
PLAN_AS_CALL(rmdir, SYS_unlinkat, AT_FDCWD, a, AT_REMOVEDIR)
PLAN_AS_SAME_CALL(unlinkat)
PLAN_AS_CALL(rename, SYS_renameat, AT_FDCWD, a, AT_FDCWD, b)
PLAN_AS_SAME_CALL(renameat)
PLAN_AS_SAME_CALL(renameat2)

PLAN_AS_CALL_WITH_64(truncate, SYS_truncate, a, b)
PLAN_AS_CALL(chmod, SYS_fchmodat, AT_FDCWD, a, b)
PLAN_AS_SAME_CALL(fchmod)
PLAN_AS_CALL(chown, SYS_fchownat, AT_FDCWD, a, b, c, 0)
PLAN_AS_CALL(lchown, SYS_fchownat, AT_FDCWD, a, b, c, AT_SYMLINK_NOFOLLOW)
PLAN_AS_SAME_CALL(fchownat)
PLAN_AS_SAME_CALL(fchown)
PLAN_AS_SAME_CALL(utimensat)
PLAN_AS_CALL(futimens, SYS_utimensat, a, 0, b, 0)
PLAN_AS_SAME_CALL(setxattr)
PLAN_AS_SAME_CALL(lsetxattr)
PLAN_AS_SAME_CALL(fsetxattr)
PLAN_AS_SAME_CALL(removexattr)
PLAN_AS_SAME_CALL(lremovexattr)
PLAN_AS_SAME_CALL(fremovexattr)

PLAN_AS_SAME_CALL(bind)
PLAN_AS_SAME_CALL(connect)
PLAN_AS_SAME_CALL(sendmsg)
PLAN_AS_SAME_CALL(sendmmsg)
PLAN_AS_SAME_CALL(kill)
PLAN_AS_CALL(killpg, SYS_kill, -a, b)

PLAN_INTERPOSE(long, sendto, Word a, Word b, Word c, Word d, Word address, Word size) {
  return make_guarded(view::call_of(SYS_sendto, a, b, c, d, address, address != 0 ? size : 0));
}

PLAN_INTERPOSE(long, syscall, long number, Word a, Word b, Word c, Word d, Word e, Word f) {
  const view::SystemCall call{number, {a, b, c, d, e, f}};
  const view::CallRule* rule = view::rule_for(view::in_newest_form(call).number);
  if (rule == nullptr || rule->action == view::Action::list)
    return PLAN_REAL(syscall)(number, a, b, c, d, e, f);
  return make_guarded(call);
}

PLAN_INTERPOSE(int, remove, const char* path) {
  if (guarded(SYS_unlinkat, AT_FDCWD, path, 0) == 0) return 0;
  return errno == EISDIR ? guarded(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR) : -1;
}

PLAN_INTERPOSE(int, fchmodat, int folder, const char* path, mode_t mode, int flags) {
  struct stat status {};
  if ((flags & AT_SYMLINK_NOFOLLOW) != 0 && guarded(SYS_newfstatat, folder, path, &status, flags) == 0 &&
      S_ISLNK(status.st_mode))
    return static_cast<int>(with_errno(-EOPNOTSUPP));
  return guarded(SYS_fchmodat, folder, path, mode);
}
PLAN_INTERPOSE(int, lchmod, const char* path, mode_t mode) {
  return guarded_fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW);
}

PLAN_INTERPOSE(int, futimesat, int folder, const char* path, const timeval* times) {
  return set_times(folder, path, times, 0);
}
PLAN_INTERPOSE(int, utimes, const char* path, const timeval* times) {
  return set_times(AT_FDCWD, path, times, 0);
}
PLAN_INTERPOSE(int, futimes, int file, const timeval* times) { return set_times(file, nullptr, times, 0); }
PLAN_INTERPOSE(int, lutimes, const char* path, const timeval* times) {
  return set_times(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}
PLAN_INTERPOSE(int, utime, const char* path, const utimbuf* times) {
  if (times == nullptr) return guarded_utimes(path, nullptr);
  const std::array<timeval, 2> finer = {{{times->actime, 0}, {times->modtime, 0}}};
  return guarded_utimes(path, finer.data());
}

PLAN_INTERPOSE(char*, getcwd, char* buffer, size_t room) {
  std::array<char, PATH_MAX> own;
  if (guarded(SYS_getcwd, buffer != nullptr ? buffer : own.data(), buffer != nullptr ? room : own.size()) < 0)
    return nullptr;
  if (buffer != nullptr) return buffer;
  auto* allocated = static_cast<char*>(std::malloc(std::max(room, std::strlen(own.data()) + 1)));
  return allocated != nullptr
             ? static_cast<char*>(std::memcpy(allocated, own.data(), std::strlen(own.data()) + 1))
             : nullptr;
}
PLAN_ALSO_AS(getcwd, __getcwd_chk)
PLAN_INTERPOSE(char*, get_current_dir_name) { return guarded_getcwd(nullptr, 0); }

}  // namespace plan::guard
