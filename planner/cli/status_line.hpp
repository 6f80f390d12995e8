#pragma once

#include <memory>
#include <string>

#include "os/process.hpp"

namespace plan {

// Tells the user on standard error what plan is busy with.
//
// On a terminal, one line appears once the work has taken a second. It counts the seconds, and is wiped when
// this object ends. Elsewhere only work on a device is named, once for each stage.
class StatusLine {
 public:
  StatusLine();

  void stage(const std::string& doing);
  void progress(const std::string& doing, double part);
  void remark(const std::string& line) const;  // A line that stays.

 private:
  bool is_terminal_;
  std::string last_;
  // A process, since plan forks, and since a second thread would slow every count of references.
  std::unique_ptr<Child> painter_;
};

}  // namespace plan
