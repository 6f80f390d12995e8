#pragma once

#include <numeric>

#include "engines/engines.hpp"

namespace plan {

// One moment of a run.
struct MemorySample {
  CategoryBytes allocated{};
  Bytes reserved = 0;
  Phase phase = Phase::setup;

  Bytes in_use_bytes() const { return std::accumulate(allocated.begin(), allocated.end(), Bytes{0}); }
  bool operator==(const MemorySample&) const = default;
};

// What cuDNN took for one layer.
struct LayerWorkspace {
  std::array<Bytes, 3> workspace_bytes{};  // Forward, dgrad, wgrad, as the layer sees them.
  std::optional<Source> source;
  Bytes taken_bytes = 0;
};

}  // namespace plan
