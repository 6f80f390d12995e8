#pragma once

#include "os/program.hpp"

namespace plan {

// The keeper first says this, or why it cannot start. Later it gives the command's status, as a number.
inline constexpr const char* kKeeperIsReady = "ready";
inline constexpr const char* kNoProcessIsLeft = "empty";

struct Streams {
  int output;
  int errors;
};

// The whole life of a program's keeper. It ends on SIGTERM, which it also gets if plan is killed.
void keep(const Program::Start& start, Streams streams, const Channel& plan);

}  // namespace plan
