#pragma once

#include "base/secrets.hpp"

namespace plan {

// The output of all a trial's launches, without its secrets, in one file of the cache.
class TrialLog {
 public:
  explicit TrialLog(const Strings& command);  // Throws MachineError.
  ~TrialLog() { flush(); }
  TrialLog(const TrialLog&) = delete;
  TrialLog& operator=(const TrialLog&) = delete;

  const std::string& path() const { return path_; }
  void begin_launch(const Strings& command);
  void add(std::string_view output) { write(secrets_.pass(output)); }
  std::string end_of_launch();  // Its last lines, indented.

 private:
  void flush() { write(secrets_.flush()); }
  void write(const std::string& text);

  SecretFilter secrets_;
  std::string path_;
  int64_t size_bytes_ = 0;
  std::string last_output_;
};

}  // namespace plan
