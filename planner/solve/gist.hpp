#pragma once

#include "memory/replay.hpp"
#include "solve/remembered.hpp"

namespace plan {

// All that a check wants of a replay within the margin, in a form that can be remembered.
struct Gist {
  std::optional<Replay::Failure> failure;
  int fallback_layer = kNone;
  std::optional<Replay::SearchRisk> risk;
  MemorySample peak;
};
Gist gist_of(const Replay& replayed);

// Of a whole replay at one step of the share's budget. `replayed` is called only if that is not yet known.
Gist remembered_gist(const Remembered& remembered, const Gpu& gpu, const GpuShare& share, int step,
                     const std::function<Replay()>& replayed);

}  // namespace plan
