#pragma once

#include <functional>
#include <string>

#include "card/card.hpp"

namespace plan {

struct Schedule;
struct Workload;
class Workspaces;

struct Rehearsal {
  bool passed = false;
  bool ran_layers = false;  // Otherwise only the allocations were made.
  // Memory that stayed free or idle in the allocator's cache at the fullest moment, trials of the search
  // aside.
  Bytes spare_bytes = 0;
  // When it failed: where, and how much the allocator could really have.
  std::string layer;
  Bytes obtainable_bytes = 0;
  // The allocations were granted, and cuDNN then could not run the layer.
  bool lacked_room_for_kernel = false;
};

// What the allocator may do in a rehearsal.
struct RehearsalRoom {
  Bytes capacity_bytes = 0;
  Bytes outside_bytes = 0;  // Free beside that, as far as the framework would see.
  Bytes limit_bytes = 0;    // The user's own, beyond which nothing counts as spare.
  WhenFull when_full = WhenFull::recovers;
};

// Replays the schedule on a visible GPU, in a child process: real allocations through the same allocator
// model, with cuDNN running each layer in those buffers where `workspaces` is attached to a card of this
// kind. `progress` gets a share from 0 to 1. Throws DeviceFault.
Rehearsal rehearse(int ordinal, const Schedule& schedule, const Workload& workload, Workspaces& workspaces,
                   const RehearsalRoom& room, const std::function<void(double)>& progress);

}  // namespace plan
