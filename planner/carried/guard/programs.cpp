// The C library's ways of starting a program. Each puts the guard back into the program's environment.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

using Words = char* const*;

class GuardedEnvironment {
 public:
  explicit GuardedEnvironment(Words given) {
    for (; given != nullptr && *given != nullptr; ++given) entries_.emplace_back(*given);
    entries_ = mediator().rules().environment_for(std::move(entries_));
    for (std::string& entry : entries_) pointers_.push_back(entry.data());
    pointers_.push_back(nullptr);
  }

  Words words() const { return pointers_.data(); }

 private:
  std::vector<std::string> entries_;
  std::vector<char*> pointers_;
};

// For system and popen, which pass on the process's own. Bash has a putenv of its own, but calls neither.
void guard_own_environment() {
  const GuardedEnvironment guarded_environment(::environ);
  for (Words entry = guarded_environment.words(); *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    const char* value = *entry + std::min(name.size() + 1, std::strlen(*entry));
    if (const char* old = std::getenv(name.c_str()); old == nullptr || std::strcmp(old, value) != 0)
      ::setenv(name.c_str(), value, 1);
  }
}

// The first program of that name in the job's view of PATH, or else the name.
std::string found_on_path(const char* name) {
  const char* folders = std::getenv("PATH");
  if (std::strchr(name, '/') != nullptr || folders == nullptr) return name;
  for (const std::string& folder : view::pieces_of(folders, ':')) {
    std::string path = (folder.empty() ? "." : folder) + '/' + name;
    struct stat status {};
    if (guarded(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
        guarded(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
      return path;
  }
  return name;
}

// One that is not found is left for the C library to report, or to find from another working folder.
std::string real_program(const std::string& path) {
  std::string real = path;
  if (path.find('/') != std::string::npos)
    with_real_path(view::call_of(SYS_execve, path), [&](const char* found) { real = found; });
  return real;
}

std::vector<char*> words_from(char* first, va_list* others) {
  std::vector<char*> words = {first};
  while (words.back() != nullptr) words.push_back(va_arg(*others, char*));
  return words;
}

}  // namespace

PLAN_INTERPOSE(int, execve, const char* path, Words words, Words environment) {
  return guarded(SYS_execve, path, words, GuardedEnvironment(environment).words());
}
PLAN_INTERPOSE(int, execv, const char* path, Words words) { return guarded_execve(path, words, ::environ); }
PLAN_INTERPOSE(int, execveat, int folder, const char* path, Words words, Words environment, int flags) {
  return guarded(SYS_execveat, folder, path, words, GuardedEnvironment(environment).words(), flags);
}
PLAN_INTERPOSE(int, fexecve, int file, Words words, Words environment) {
  return guarded_execveat(file, "", words, environment, AT_EMPTY_PATH);
}

PLAN_INTERPOSE(int, execvpe, const char* name, Words words, Words environment) {
  return PLAN_REAL(execvpe)(real_program(found_on_path(name)).c_str(), words,
                            GuardedEnvironment(environment).words());
}
PLAN_INTERPOSE(int, execvp, const char* name, Words words) { return guarded_execvpe(name, words, ::environ); }

// The last argument is the call to make, with `path` and `words`. Any environment follows in `others`.
#define PLAN_WITH_LISTED_WORDS(name, call)                        \
  PLAN_INTERPOSE(int, name, const char* path, char* first, ...) { \
    va_list others;                                               \
    va_start(others, first);                                      \
    const std::vector<char*> words = words_from(first, &others);  \
    const int result = call;                                      \
    va_end(others);                                               \
    return result;                                                \
  }

PLAN_WITH_LISTED_WORDS(execl, guarded_execv(path, words.data()))
PLAN_WITH_LISTED_WORDS(execlp, guarded_execvp(path, words.data()))
PLAN_WITH_LISTED_WORDS(execle, guarded_execve(path, words.data(), va_arg(others, Words)))

PLAN_INTERPOSE(int, posix_spawn, pid_t* child, const char* path, const void* actions, const void* attributes,
               Words words, Words environment) {
  return PLAN_REAL(posix_spawn)(child, real_program(path).c_str(), actions, attributes, words,
                                GuardedEnvironment(environment).words());
}
PLAN_INTERPOSE(int, posix_spawnp, pid_t* child, const char* name, const void* actions, const void* attributes,
               Words words, Words environment) {
  return PLAN_REAL(posix_spawnp)(child, real_program(found_on_path(name)).c_str(), actions, attributes, words,
                                 GuardedEnvironment(environment).words());
}

// A file action runs inside the C library, so its path is settled when it is added. If it cannot be, the
// action gets an empty path, and so fails when it should.
PLAN_INTERPOSE(int, posix_spawn_file_actions_addopen, void* actions, int file, const char* path, int flags,
               mode_t mode) {
  std::string real;
  with_real_path(view::call_of(SYS_openat, AT_FDCWD, path, flags), [&](const char* found) { real = found; });
  return PLAN_REAL(posix_spawn_file_actions_addopen)(actions, file, real.c_str(), flags, mode);
}
PLAN_INTERPOSE(int, posix_spawn_file_actions_addchdir_np, void* actions, const char* path) {
  std::string real;
  with_real_path(view::call_of(SYS_chdir, path), [&](const char* found) { real = found; });
  return PLAN_REAL(posix_spawn_file_actions_addchdir_np)(actions, real.c_str());
}

PLAN_INTERPOSE(int, system, const char* line) {
  guard_own_environment();
  return PLAN_REAL(system)(line);
}
PLAN_INTERPOSE(FILE*, popen, const char* line, const char* mode) {
  guard_own_environment();
  return PLAN_REAL(popen)(line, mode);
}

}  // namespace plan::guard
