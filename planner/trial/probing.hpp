#pragma once

#include <optional>
#include <vector>

#include "base/numbers.hpp"

// Which value to launch next, in a search where every launch is dear.
namespace plan {

// The values that may be tried: `least`, and each `step` above it up to `most`.
struct Ladder {
  int64_t least = 1;
  int64_t step = 1;
  int64_t most = 1;
  int power = 1;  // Memory is a straight line in the value to this power: 1 for a batch, 2 for a side.

  int64_t at_most(double value) const;  // Never below `least`.
  int64_t at_least(double value) const;
};

// The tensors at the peak of one phase on one GPU.
struct Load {
  Bytes bytes = 0;
  Bytes growing_bytes = 0;  // A guess at the part that follows the value, for want of a second probe.
  Bytes capacity_bytes = 0;
};

struct Probe {
  int64_t value = 0;
  bool fits = false;
  std::vector<Load> loads;  // The same phases and GPUs, in the same order, for each probe that fits.
};

// Nothing once a tenth more than the largest value that fits is known not to. While launches are left of the
// usual eight, it goes on to within 5%.
std::optional<int64_t> next_value(const Ladder& ladder, const std::vector<Probe>& probes, int launches);

}  // namespace plan
