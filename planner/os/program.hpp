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
    std::function<void(std::string_view)> on_errors;  // Without this, they are part of the output.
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
  struct Pipe {
    Pipe();
    ~Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;

    void pass_on(const std::function<void(std::string_view)>& receiver) const;

    int reading_end = -1;
    int writing_end = -1;
  };

  void pass_on_output() const;

  Start start_;
  Pipe output_;
  Pipe errors_;
  std::optional<Child> keeper_;
  std::optional<int> status_;
  bool is_empty_ = false;
};

// The standard output of a program that runs none of the user's code.
std::string output_of(const Strings& command);

}  // namespace plan
