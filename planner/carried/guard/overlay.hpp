#pragma once

#include <filesystem>
#include <string>

// The file guard: a library that is preloaded into a trial's processes. They see the user's files with their
// own changes laid over them, and those changes live in a scratch folder, each under its full path. It is
// built apart from the rest of plan, which names that folder in PLAN_TRIAL_SCRATCH.
namespace plan::guard {

using Path = std::filesystem::path;

// From the C library's environment. Bash has a getenv and a setenv of its own, which work only once it has
// started.
std::string variable(const char* name);
const std::string& scratch();  // Empty outside a trial.

// While one exists, this thread's calls reach the real files.
class Unguarded {
 public:
  Unguarded();
  ~Unguarded();
  Unguarded(const Unguarded&) = delete;
  Unguarded& operator=(const Unguarded&) = delete;
};
bool is_guarding();

// A name as the trial sees it.
struct Entry {
  enum class State {
    absent,
    unreachable,  // Its folder is absent.
    removed,      // By the trial.
    original,     // The user's. A folder may hold changes as well.
    changed,
    exempt,  // Devices, the scratch folder and the like.
  };

  std::string path;  // Absolute, and through no link.
  State state = State::original;
  std::filesystem::file_type type = std::filesystem::file_type::directory;

  bool exists() const { return state == State::original || state == State::changed; }
  bool is_folder() const { return exists() && type == std::filesystem::file_type::directory; }
};

// All of these need an Unguarded, and throw std::system_error.

// `folder` is a descriptor or AT_FDCWD, as for openat.
Entry find(int folder, const char* path, bool follows_link);
std::string as_seen(const std::string& real_path);
std::string copy_path(const Entry& entry);  // Where its changes are, or would be.
bool marks_removal(const Path& copy);

// The real path to give to a call.
std::string for_looking(const Entry& entry);
std::string for_changing(const Entry& entry, bool keeps_content = true);
std::string for_creating(const Entry& entry, bool keeps_content = true);

void make_folder(const Entry& entry, unsigned mode);
void remove(const Entry& entry, bool as_folder);
void move(const Entry& from, const Entry& to);

}  // namespace plan::guard
