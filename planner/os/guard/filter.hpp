#pragma once

#include "os/guard/kind.hpp"

namespace plan {

// Gives this process and all its descendants a seccomp filter, for good. Under the seccomp guard it hands
// calls to the tracer. Under Landlock it refuses what that does not cover, unless the preloaded library has
// mediated the call. Throws MachineError.
void install_filter(const GuardFacts& guard);

}  // namespace plan
