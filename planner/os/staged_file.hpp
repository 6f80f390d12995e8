#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

namespace plan {

// New contents for a file, on disk beside it but not yet in its place. Staging is where writing fails, so
// files that are all staged before any is committed change together or not at all.
//
// It writes through a symbolic link and makes missing folders. Throws InputError for a protected path and
// MachineError for a failing disk.
class StagedFile {
 public:
  // A file that exists keeps its owner and permissions. A new one takes those of `source`, the file that the
  // bytes were made from, where that is given.
  StagedFile(const std::string& path, std::string_view bytes, const std::string& source = "");
  struct CopyOf {
    std::string original;
  };
  StagedFile(const std::string& path, const CopyOf& copy);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  void commit();

 private:
  // `fill` writes to the descriptor, and gives errno or 0.
  void stage(const std::string& owner_like, mode_t mode, const std::function<int(int)>& fill);

  std::string target_;
  std::string temporary_;  // Empty once it is in place.
};

// A pipe or a device: it holds nothing to lose, and cannot be staged.
bool is_stream(const std::string& path);
void write_to_stream(const std::string& path, std::string_view bytes);

// Where writing to `path` would land, whether or not it exists: absolute, and with links followed.
std::string landing_place(const std::string& path);

// Throws InputError for what can be told without writing: a folder, a read-only file, a file in the way.
void require_writable(const std::string& path);

}  // namespace plan
