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

  int descriptor() const { return descriptor_; }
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
// back. Every process that plan starts begins as one of these.
class Child {
 public:
  explicit Child(const std::function<void(Channel&)>& body);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t id() const { return pid_; }
  const Channel& channel() const { return *channel_; }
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

}  // namespace plan
