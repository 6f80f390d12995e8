#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/numbers.hpp"

namespace plan {

// Which GPUs run how many images, and of what size.
struct Placement {
  std::vector<int> gpus;        // Positions in Job::gpus; the first leads.
  std::vector<int64_t> chunks;  // One for each of those.
  std::vector<Size> inputs;     // One for training; one for each test scale, run in turn.
  std::optional<Size> image;    // Set for test scales.

  int64_t total() const { return std::accumulate(chunks.begin(), chunks.end(), int64_t{0}); }
  Size largest_input() const { return *std::max_element(inputs.begin(), inputs.end()); }
  bool is_level() const { return std::equal(chunks.begin() + 1, chunks.end(), chunks.begin()); }
  bool operator==(const Placement&) const = default;
};

// 0, 1, ... up to `count`.
inline std::vector<int> first_gpus(size_t count) {
  std::vector<int> gpus(count);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

}  // namespace plan
