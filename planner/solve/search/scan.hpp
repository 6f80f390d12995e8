#pragma once

#include <cstdint>
#include <functional>
#include <optional>

// Searches over whole numbers. Whether a setting fits is not monotone, so they come as a pair: a bound from
// the tensors alone, which is monotone, and a scan down from it.
namespace plan {

// The last n in [least, most] with headroom(n) >= 0, or least - 1. `headroom` must never rise; nothing means
// far below 0.
int64_t last_with_headroom(int64_t least, int64_t most,
                           const std::function<std::optional<int64_t>(int64_t)>& headroom);

// The largest n in [least, bound] that fits. Above `exact_up_to` it tries every half percent.
std::optional<int64_t> largest_fitting(int64_t least, int64_t bound, int64_t exact_up_to,
                                       const std::function<bool(int64_t)>& fits);

}  // namespace plan
