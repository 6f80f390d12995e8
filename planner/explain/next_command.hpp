#pragma once

#include "explain/allocator_message.hpp"

namespace plan {

// What is known of the job that wrote a log. Whatever is not known is empty.
struct LoggedJob {
  std::string model;
  std::string config;
  std::string batch;
  std::string chunks;  // With commas.
  Strings parameters;  // As NAME=VALUE.
  std::string framework;
  std::string script;
  std::optional<AllocatorMessage> message;
};

struct NextCommand {
  std::string line;
  std::string remark;      // What is left to fill in, and what was guessed.
  bool names_job = false;  // By its model or config.
};

// Fills in the `next` of an entry of data/signatures.yaml, which describes the words that stand for
// something.
NextCommand next_command(const std::string& pattern, const LoggedJob& job, const Log& log,
                         bool failed_in_validation);

}  // namespace plan
