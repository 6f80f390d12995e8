// The C library's calls that take a path.
#include <fcntl.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "carried/guard/interposing.hpp"

namespace plan::guard {
namespace {

// On 64-bit Linux every argument of these calls, number or pointer, travels as one word.
using Word = intptr_t;
using Arguments = std::array<Word, 5>;

enum class Use { look, change, create, open, open_stream };

// Where a call's flags do not decide whether it follows a link.
constexpr int kFollows = -1;
constexpr int kStays = -2;

struct CallShape {
  Use use;
  int path_at;
  bool has_folder;  // A descriptor, just before the path.
  int flags_at;
};

int open_flags_of(std::string_view mode) {
  if (mode.starts_with('r')) return mode.find('+') == std::string::npos ? O_RDONLY : O_RDWR;
  return O_WRONLY | O_CREAT | (mode.starts_with('w') ? O_TRUNC : 0);
}

std::string for_opening(int folder, const char* path, int flags) {
  const bool is_exclusive = (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0;
  const Entry entry = find(folder, path, (flags & O_NOFOLLOW) == 0 && !is_exclusive);
  const bool keeps_content = (flags & O_TRUNC) == 0;
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || !keeps_content;
  if (is_exclusive && entry.exists()) return for_looking(entry);
  if ((flags & O_CREAT) != 0 && !entry.exists()) return for_creating(entry);
  return writes ? for_changing(entry, keeps_content) : for_looking(entry);
}

std::string real_path(const CallShape& shape, const Arguments& arguments) {
  const int folder = shape.has_folder ? static_cast<int>(arguments[shape.path_at - 1]) : AT_FDCWD;
  const auto* path = std::bit_cast<const char*>(arguments[shape.path_at]);
  const Word after_path = arguments[shape.path_at + 1];
  if (shape.use == Use::open) return for_opening(folder, path, static_cast<int>(after_path));
  if (shape.use == Use::open_stream)
    return for_opening(folder, path, open_flags_of(std::bit_cast<const char*>(after_path)));
  const bool follows = shape.flags_at < 0 ? shape.flags_at == kFollows
                                          : (arguments[shape.flags_at] & AT_SYMLINK_NOFOLLOW) == 0;
  const Entry entry = find(folder, path, follows);
  if (shape.use == Use::change) return for_changing(entry);
  return shape.use == Use::create && !entry.exists() ? for_creating(entry) : for_looking(entry);
}

Word redirect(Word (*real)(Word, Word, Word, Word, Word), const CallShape& shape, Arguments arguments) {
  const auto* given = std::bit_cast<const char*>(arguments[shape.path_at]);
  std::string path;
  if (is_guarding() && given != nullptr && given[0] != '\0') {
    if (!attempt([&] { path = real_path(shape, arguments); })) return shape.use == Use::open_stream ? 0 : -1;
    arguments[shape.path_at] = std::bit_cast<Word>(path.c_str());
  }
  return std::apply(real, arguments);
}

template <class Work>
int status_of(Work work) {
  return attempt(work) ? 0 : -1;
}

// The name's last six letters are chosen where the file really is.
template <class Make>
bool make_temporary(char* pattern, Make make) {
  constexpr size_t kChosenLetters = 6;
  if (!is_guarding() || std::strlen(pattern) < kChosenLetters) return make(pattern);
  std::string path;
  if (!attempt([&] { path = for_creating(find(AT_FDCWD, pattern, false)); }) || !make(path.data()))
    return false;
  path.copy(pattern + std::strlen(pattern) - kChosenLetters, kChosenLetters, path.size() - kChosenLetters);
  return true;
}

char* copied_out(const std::string& path, char* buffer) {
  return buffer == nullptr ? ::strdup(path.c_str()) : std::strncpy(buffer, path.c_str(), path.size() + 1);
}

}  // namespace

#define PLAN_REDIRECT(name, use, ...)                                           \
  PLAN_INTERPOSE(Word, name, Word a, Word b, Word c, Word d, Word e) {          \
    return redirect(PLAN_REAL(name), {Use::use, __VA_ARGS__}, {a, b, c, d, e}); \
  }
#define PLAN_REDIRECT_WITH_64(name, ...) PLAN_REDIRECT(name, __VA_ARGS__) PLAN_REDIRECT(name##64, __VA_ARGS__)

PLAN_REDIRECT_WITH_64(open, open, 0, false)
PLAN_REDIRECT_WITH_64(openat, open, 1, true)
PLAN_REDIRECT(__open_2, open, 0, false)
PLAN_REDIRECT(__open64_2, open, 0, false)
PLAN_REDIRECT(__openat_2, open, 1, true)
PLAN_REDIRECT(__openat64_2, open, 1, true)
PLAN_REDIRECT_WITH_64(fopen, open_stream, 0, false)
PLAN_REDIRECT_WITH_64(freopen, open_stream, 0, false)

PLAN_REDIRECT_WITH_64(stat, look, 0, false, kFollows)
PLAN_REDIRECT_WITH_64(lstat, look, 0, false, kStays)
PLAN_REDIRECT_WITH_64(fstatat, look, 1, true, 3)
// Programs that were built for glibc before 2.33, as conda's and most wheels are, call these instead.
PLAN_REDIRECT_WITH_64(__xstat, look, 1, false, kFollows)
PLAN_REDIRECT_WITH_64(__lxstat, look, 1, false, kStays)
PLAN_REDIRECT_WITH_64(__fxstatat, look, 2, true, 4)
PLAN_REDIRECT(statx, look, 1, true, 2)
PLAN_REDIRECT_WITH_64(statfs, look, 0, false, kFollows)
PLAN_REDIRECT_WITH_64(statvfs, look, 0, false, kFollows)
PLAN_REDIRECT(access, look, 0, false, kFollows)
PLAN_REDIRECT(eaccess, look, 0, false, kFollows)
PLAN_REDIRECT(euidaccess, look, 0, false, kFollows)
PLAN_REDIRECT(faccessat, look, 1, true, 3)
PLAN_REDIRECT(readlink, look, 0, false, kStays)
PLAN_REDIRECT(readlinkat, look, 1, true, kStays)
PLAN_REDIRECT(chdir, look, 0, false, kFollows)
PLAN_REDIRECT(getxattr, look, 0, false, kFollows)
PLAN_REDIRECT(lgetxattr, look, 0, false, kStays)
PLAN_REDIRECT(listxattr, look, 0, false, kFollows)
PLAN_REDIRECT(llistxattr, look, 0, false, kStays)

PLAN_REDIRECT_WITH_64(truncate, change, 0, false, kFollows)
PLAN_REDIRECT(chmod, change, 0, false, kFollows)
PLAN_REDIRECT(fchmodat, change, 1, true, 3)
PLAN_REDIRECT(chown, change, 0, false, kFollows)
PLAN_REDIRECT(lchown, change, 0, false, kStays)
PLAN_REDIRECT(fchownat, change, 1, true, 4)
PLAN_REDIRECT(utime, change, 0, false, kFollows)
PLAN_REDIRECT(utimes, change, 0, false, kFollows)
PLAN_REDIRECT(utimensat, change, 1, true, 3)
PLAN_REDIRECT(setxattr, change, 0, false, kFollows)
PLAN_REDIRECT(lsetxattr, change, 0, false, kStays)
PLAN_REDIRECT(removexattr, change, 0, false, kFollows)

PLAN_REDIRECT(symlink, create, 1, false, kStays)
PLAN_REDIRECT(symlinkat, create, 2, true, kStays)
PLAN_REDIRECT(mkfifo, create, 0, false, kStays)

PLAN_INTERPOSE(int, creat, const char* path, mode_t mode) {
  return static_cast<int>(guarded_open(std::bit_cast<Word>(path), O_WRONLY | O_CREAT | O_TRUNC, mode, 0, 0));
}
PLAN_INTERPOSE(int, creat64, const char* path, mode_t mode) { return guarded_creat(path, mode); }

PLAN_INTERPOSE(int, mkdirat, int folder, const char* path, mode_t mode) {
  if (!is_guarding()) return PLAN_REAL(mkdirat)(folder, path, mode);
  return status_of([&] { make_folder(find(folder, path, false), mode); });
}
PLAN_INTERPOSE(int, mkdir, const char* path, mode_t mode) { return guarded_mkdirat(AT_FDCWD, path, mode); }

PLAN_INTERPOSE(int, unlinkat, int folder, const char* path, int flags) {
  if (!is_guarding() || path[0] == '\0') return PLAN_REAL(unlinkat)(folder, path, flags);
  return status_of([&] { remove(find(folder, path, false), (flags & AT_REMOVEDIR) != 0); });
}
PLAN_INTERPOSE(int, unlink, const char* path) { return guarded_unlinkat(AT_FDCWD, path, 0); }
PLAN_INTERPOSE(int, rmdir, const char* path) { return guarded_unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
PLAN_INTERPOSE(int, remove, const char* path) {
  return guarded_unlink(path) == 0 ? 0 : errno == EISDIR ? guarded_rmdir(path) : -1;
}

PLAN_INTERPOSE(int, renameat, int from_folder, const char* from, int to_folder, const char* to) {
  if (!is_guarding() || from[0] == '\0' || to[0] == '\0')
    return PLAN_REAL(renameat)(from_folder, from, to_folder, to);
  return status_of([&] { move(find(from_folder, from, false), find(to_folder, to, false)); });
}
PLAN_INTERPOSE(int, rename, const char* from, const char* to) {
  return guarded_renameat(AT_FDCWD, from, AT_FDCWD, to);
}
// Like a file system without its flags, which callers are ready for.
PLAN_INTERPOSE(int, renameat2, int from_folder, const char* from, int to_folder, const char* to,
               unsigned flags) {
  if (flags == 0) return guarded_renameat(from_folder, from, to_folder, to);
  errno = EINVAL;
  return -1;
}

PLAN_INTERPOSE(int, linkat, int from_folder, const char* from, int to_folder, const char* to, int flags) {
  if (!is_guarding()) return PLAN_REAL(linkat)(from_folder, from, to_folder, to, flags);
  std::string source;
  std::string target;
  const bool is_placed = attempt([&] {
    source = for_changing(find(from_folder, from, (flags & AT_SYMLINK_FOLLOW) != 0));
    target = for_creating(find(to_folder, to, false));
  });
  return is_placed ? PLAN_REAL(linkat)(AT_FDCWD, source.c_str(), AT_FDCWD, target.c_str(), flags) : -1;
}
PLAN_INTERPOSE(int, link, const char* from, const char* to) {
  return guarded_linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

PLAN_INTERPOSE(int, mkostemp, char* pattern, int flags) {
  int file = -1;
  make_temporary(pattern, [&](char* path) { return (file = PLAN_REAL(mkostemp)(path, flags)) >= 0; });
  return file;
}
PLAN_INTERPOSE(int, mkostemp64, char* pattern, int flags) { return guarded_mkostemp(pattern, flags); }
PLAN_INTERPOSE(int, mkstemp, char* pattern) { return guarded_mkostemp(pattern, 0); }
PLAN_INTERPOSE(int, mkstemp64, char* pattern) { return guarded_mkostemp(pattern, 0); }
PLAN_INTERPOSE(char*, mkdtemp, char* pattern) {
  return make_temporary(pattern, [](char* path) { return PLAN_REAL(mkdtemp)(path) != nullptr; }) ? pattern
                                                                                                 : nullptr;
}

PLAN_INTERPOSE(char*, getcwd, char* buffer, size_t room) {
  char* real = PLAN_REAL(getcwd)(buffer, room);
  return real != nullptr && is_guarding() ? copied_out(as_seen(real), real) : real;
}

PLAN_INTERPOSE(char*, realpath, const char* path, char* buffer) {
  if (!is_guarding() || path == nullptr || path[0] == '\0') return PLAN_REAL(realpath)(path, buffer);
  std::string place;
  if (!attempt([&] { place = for_looking(find(AT_FDCWD, path, true)); })) return nullptr;
  char* real = PLAN_REAL(realpath)(place.c_str(), buffer);
  return real != nullptr ? copied_out(as_seen(real), real) : real;
}

}  // namespace plan::guard
