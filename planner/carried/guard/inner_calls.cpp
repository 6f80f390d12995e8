// The C library's functions that make their calls on a path from within, where nothing can be interposed.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "carried/guard/patched_files.hpp"
#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

int open_flags_of(std::string_view mode) {
  const std::string_view letters = mode.substr(0, mode.find(','));
  const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
  const int access = has('+') ? O_RDWR : mode.starts_with('r') ? O_RDONLY : O_WRONLY;
  const int start = mode.starts_with('w')   ? O_CREAT | O_TRUNC
                    : mode.starts_with('a') ? O_CREAT | O_APPEND
                                            : 0;
  return access | start | (has('x') ? O_EXCL : 0) | (has('e') ? O_CLOEXEC : 0);
}

view::SystemCall looking_at(int folder, const char* path, int flags = 0) {
  return view::call_of(view::kFaccessat2, folder, path, F_OK, flags);
}

template <class Use>
int result_at(const view::SystemCall& like, Use use) {
  int result = -1;
  with_real_path(like, [&](const char* path) { result = use(path); });
  return result;
}

[[gnu::noinline]] const char* library_path(const char* file) {
  thread_local std::string* const real = new std::string;
  if (file == nullptr || std::strchr(file, '/') == nullptr || mediator_if_started() == nullptr) return file;
  const bool is_there =
      with_real_path(view::call_of(SYS_execve, file), [](const char* path) { *real = path; });
  return is_there ? real->c_str() : file;
}

}  // namespace

PLAN_INTERPOSE(FILE*, fdopen, int file, const char* mode) {
  return patched_file(file) ? stream_on_patched_file(file, mode) : PLAN_REAL(fdopen)(file, mode);
}

PLAN_INTERPOSE(FILE*, fopen, const char* path, const char* mode) {
  if (std::strspn(mode, "rwa") == 0) return PLAN_REAL(fopen)(path, mode);  // It will say what is wrong.
  const int flags = open_flags_of(mode);
  const int file = guarded(SYS_openat, AT_FDCWD, path, flags, DEFFILEMODE);
  if (file < 0) return nullptr;
  if ((flags & (O_APPEND | O_RDWR)) == O_APPEND) view::kernel(SYS_lseek, file, 0, SEEK_END);
  FILE* stream = guarded_fdopen(file, mode);
  if (stream == nullptr) view::kernel(SYS_close, file);
  return stream;
}
PLAN_ALSO_AS(fopen, fopen64)

PLAN_INTERPOSE(FILE*, freopen, const char* path, const char* mode, FILE* stream) {
  const std::string own_path = "/proc/self/fd/" + std::to_string(::fileno(stream));
  FILE* reopened = nullptr;
  with_real_path(
      view::call_of(SYS_openat, AT_FDCWD, path != nullptr ? path : own_path.c_str(), open_flags_of(mode)),
      [&](const char* real) { reopened = PLAN_REAL(freopen)(real, mode, stream); });
  return reopened;
}
PLAN_ALSO_AS(freopen, freopen64)

PLAN_INTERPOSE(int, faccessat, int folder, const char* path, int mode, int flags) {
  if (flags == 0) return guarded(SYS_faccessat, folder, path, mode);
  return result_at(looking_at(folder, path, flags),
                   [&](const char* real) { return PLAN_REAL(faccessat)(folder, real, mode, flags); });
}
PLAN_INTERPOSE(int, euidaccess, const char* path, int mode) {
  return guarded_faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}
PLAN_ALSO_AS(euidaccess, eaccess)

PLAN_INTERPOSE(int, statvfs, const char* path, void* facts) {
  return result_at(looking_at(AT_FDCWD, path),
                   [&](const char* real) { return PLAN_REAL(statvfs)(real, facts); });
}
PLAN_ALSO_AS(statvfs, statvfs64)

PLAN_INTERPOSE(char*, realpath, const char* path, char* buffer) {
  const view::Entry entry = path == nullptr || path[0] == '\0'
                                ? view::Entry{.error = path == nullptr ? EINVAL : ENOENT}
                                : mediator().overlay().find(view::kThisThread, AT_FDCWD, path, true);
  if (!entry.exists()) {
    errno = entry.error != 0 ? entry.error : ENOENT;
    return nullptr;
  }
  const std::string seen = entry.path.empty() ? "/" : entry.path;
  return buffer == nullptr ? ::strdup(seen.c_str()) : std::strncpy(buffer, seen.c_str(), seen.size() + 1);
}
PLAN_ALSO_AS(realpath, __realpath_chk)
PLAN_INTERPOSE(char*, canonicalize_file_name, const char* path) { return guarded_realpath(path, nullptr); }

// A tail call, so that the loader searches the folders of the library that asked, and not ours.
PLAN_INTERPOSE(void*, dlopen, const char* file, int mode) {
  return PLAN_REAL(dlopen)(library_path(file), mode);
}

}  // namespace plan::guard
