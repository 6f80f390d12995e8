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

// As PyTorch's scatter divides a batch: in pieces of the rounded-up size, so the last GPUs may get none.
inline std::vector<int64_t> scattered(int64_t total, int64_t gpus) {
  std::vector<int64_t> chunks;
  for (int64_t left = total; std::ssize(chunks) < gpus; left -= chunks.back())
    chunks.push_back(std::min(left, ceil_div(total, gpus)));
  return chunks;
}

// As level as can be. The first GPUs take the remainder.
inline std::vector<int64_t> levelled(int64_t total, int64_t gpus) {
  std::vector<int64_t> chunks;
  for (int64_t left = total; std::ssize(chunks) < gpus; left -= chunks.back())
    chunks.push_back(ceil_div(left, gpus - std::ssize(chunks)));
  return chunks;
}

}  // namespace plan
