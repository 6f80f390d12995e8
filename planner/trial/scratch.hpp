#pragma once

#include <map>

#include "base/text.hpp"
#include "os/temporary_folder.hpp"

namespace plan {

// Where a trial keeps the hook, the libraries that it preloads, and everything that the command writes.
class Scratch {
 public:
  Scratch();  // Throws MachineError.

  const std::filesystem::path& folder() const { return folder_.path(); }

  // Each launch starts from the user's own files. Only downloads and bytecode are kept.
  void forget_last_launch() const;
  // The command will find these bytes in the file, which itself stays as it is.
  void lay_over(const std::string& path, const std::string& bytes) const;

  // What makes a process guarded and watched. `cards` describes the simulated ones, if there are any.
  std::map<std::string, std::string> variables(const std::string& cards) const;
  Strings report_paths() const;

 private:
  std::filesystem::path changes_to(const std::filesystem::path& path) const;

  TemporaryFolder folder_;
};

}  // namespace plan
