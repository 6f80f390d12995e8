#pragma once

#include <csignal>
#include <map>

#include "os/process.hpp"

namespace plan {

// While one exists, Ctrl-C and a request to terminate are noted rather than fatal, so that a trial can be
// cleared away first.
class InterruptWatch {
 public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  static void throw_if_interrupted();

 private:
  std::map<int, sighandler_t> earlier_handlers_;
};

// A command and every process that it starts, even those that leave its session. None outlives this object,
// or plan: a keeper process adopts them all, and kills them when its connection to plan closes.
class ProcessTree {
 public:
  struct Start {
    Strings command;
    std::map<std::string, std::string> variables;  // Laid over plan's own.
    std::string log_path;
    std::string scratch_folder;  // The keeper removes it if plan is killed.
  };

  explicit ProcessTree(const Start& start);
  ~ProcessTree();
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;

  void wait_briefly();
  // Of the command itself, once it has ended; 128 + N after signal N.
  std::optional<int> status() const { return status_; }
  bool is_empty() const { return is_empty_; }

 private:
  pid_t keeper_ = -1;
  int connection_ = -1;
  std::optional<int> status_;
  bool is_empty_ = false;
};

}  // namespace plan
