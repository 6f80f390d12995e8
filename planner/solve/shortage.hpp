#pragma once

#include "solve/checker.hpp"

namespace plan {

// What could still be made smaller.
struct RoomToShrink {
  int64_t least_chunk = 1;
  bool input = true;
  bool multiple_of = false;  // That limit is what keeps the batch from being smaller.
};

// Says what is missing, where and why, and names a way out that addresses that cause.
std::string describe_shortage(const Job& job, const Placement& placement, const GpuAnswer& gpu,
                              const Shortage& shortage, const RoomToShrink& room);

Obstacle obstacle_of(const Shortage& shortage);

}  // namespace plan
