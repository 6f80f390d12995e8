#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"

namespace plan {

using Seconds = std::chrono::duration<double>;

// The other process crashed, exited or went silent.
class ChildLost : public MachineError {
 public:
  using MachineError::MachineError;
};

// One end of a connection that carries lines of text.
class Channel {
 public:
  explicit Channel(int descriptor);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  void send(const std::string& line) const;
  // Whether a line has begun to arrive by then, or the other end has closed.
  bool has_news_within(Seconds patience) const;
  // Nothing once the other end has closed. Throws ChildLost after `patience`, if that is given.
  std::optional<std::string> receive(std::optional<Seconds> patience = std::nullopt);

 private:
  int descriptor_;
  pid_t owner_;
  std::string pending_;
};

// A forked copy of this process running `body`. It dies with its parent, so the driver always gets its memory
// back.
class Child {
 public:
  explicit Child(const std::function<void(Channel&)>& body);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void send(const std::string& line) const { channel_->send(line); }
  std::string receive(std::optional<Seconds> patience);  // Throws ChildLost, saying how it ended.

  // True in a forked copy of the process that started it, which must leave it alone.
  bool is_inherited() const;

 private:
  int reap(Seconds grace);

  pid_t parent_;
  pid_t pid_ = -1;
  std::optional<Channel> channel_;
};

// Takes the place of this process, without a shell. It returns only if it cannot, with errno set.
void become_program(Strings arguments);
int shell_status(int wait_status);  // 128 + N after signal N.

struct ProgramResult {
  int status = 0;  // 127 when it could not be started, 128 + N after signal N.
  std::string output;
};

// Runs a program without a shell and collects its standard output.
ProgramResult run_program(const Strings& arguments, bool show_errors);

}  // namespace plan
