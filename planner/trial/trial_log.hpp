#pragma once

#include <string>

namespace plan {

// The output of all a trial's launches, in one file of the cache. The files of earlier trials make way for
// it.
class TrialLog {
 public:
  TrialLog();  // Throws MachineError.

  const std::string& path() const { return path_; }
  void begin_launch(const std::string& command_line);
  std::string end_of_launch() const;  // Its last lines, indented.

 private:
  std::string path_;
  std::streamoff launch_offset_ = 0;
};

}  // namespace plan
