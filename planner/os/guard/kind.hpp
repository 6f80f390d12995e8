#pragma once

#include "base/text.hpp"

namespace plan {

// What keeps a job from changing anything, the strongest first. The preloaded library is part of each.
enum class GuardKind {
  seccomp,   // The kernel stops each call that could, and the tracer mediates it.
  landlock,  // The kernel refuses the calls that get past the library.
  preload,   // The library alone.
};
PLAN_ENUM_NAMES(GuardKind, "seccomp", "landlock", "preload")

struct GuardFacts {
  GuardKind kind = GuardKind::preload;
  bool allows_network = false;
};

// The strongest that this machine offers, or the one that $PLAN_GUARD names. Throws InputError and
// MachineError.
GuardKind choose_guard();

}  // namespace plan
