#pragma once

#include <map>

#include "os/guard/guard.hpp"
#include "os/process.hpp"

namespace plan {

// Another program, and every process that it starts, even those that leave its session. None outlives this
// object, or plan: a keeper process adopts them all, and kills them at the end. It gets no shell and no
// input.
class Program {
 public:
  struct Start {
    Strings command;
    const Guard* guard = nullptr;                  // Whatever runs the user's code has one.
    std::map<std::string, std::string> variables;  // Laid over plan's own.
    std::function<void(std::string_view)> on_output;
    bool shows_errors = true;  // Whether standard error is part of the output.
  };

  explicit Program(Start start);  // Throws MachineError.
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // These pass on its output. They throw Interrupted and MachineError.
  void wait_briefly();
  int wait_for_status();

  // Of the command itself, once it has ended: 127 if it could not be started, and 128 + N after signal N.
  std::optional<int> status() const { return status_; }
  bool is_empty() const { return is_empty_; }

 private:
  void pass_on_output();

  Start start_;
  int output_ = -1;
  std::optional<Child> keeper_;
  std::optional<int> status_;
  bool is_empty_ = false;
};

// The standard output of a program that runs none of the user's code.
std::string output_of(const Strings& command);

}  // namespace plan
