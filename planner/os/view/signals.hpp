#pragma once

#include "os/view/caller.hpp"
#include "os/view/rules.hpp"

namespace plan::view {

// Start scripts clear the way with `pkill python`, which would end the user's real training. A signal for a
// process outside the job seems to be sent, and is not.
Settled mediate_signal(const Rules& rules, const SystemCall& call);

struct ProcessFacts {
  pid_t id = 0;
  pid_t parent = 0;
  pid_t group = 0;
};

std::vector<ProcessFacts> all_processes();

}  // namespace plan::view
