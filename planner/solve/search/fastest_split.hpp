#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

// Dividing a batch so that the slowest GPU is done soonest.
namespace plan {

// GPUs are known by their positions. The functions are called again and again, so they should remember.
struct SplitProblem {
  int64_t total = 0;
  int64_t least_chunk = 1;
  std::vector<int64_t> bounds;  // No larger chunk fits.
  // It must not fall as the chunk grows.
  std::function<double(int position, int64_t chunk)> seconds;
  // These two are dear, and are asked only about splits that would be the fastest. A chunk below the largest
  // that fits may still not fit.
  std::function<bool(int position, int64_t chunk)> fits;
  std::function<int64_t(int position)> largest_chunk;
  double beaten_seconds = HUGE_VAL;  // A split that takes this long is of no use.
};

std::optional<std::vector<int64_t>> fastest_free_split(SplitProblem problem);
// The first GPU takes any chunk, and the others share the rest as evenly as can be.
std::optional<std::vector<int64_t>> fastest_first_plus_even_split(SplitProblem problem);

}  // namespace plan
