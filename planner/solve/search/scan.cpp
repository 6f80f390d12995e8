#include "solve/search/scan.hpp"

#include <algorithm>
#include <cmath>

namespace plan {

// Memory is close to a straight line, so following the line through the last two points takes about four
// tries.
int64_t last_with_headroom(int64_t least, int64_t most,
                           const std::function<std::optional<int64_t>(int64_t)>& headroom) {
  constexpr int kTriesBeforeHalving = 12;
  constexpr double kMostGrowth = 64;
  int64_t good = least - 1;
  int64_t bad = most + 1;
  std::optional<std::pair<double, double>> last_point;
  int64_t next = least;
  for (int tries = 0; good + 1 < bad; ++tries) {
    const std::optional<int64_t> room = headroom(next);
    (room && *room >= 0 ? good : bad) = next;
    double guess = bad > most ? 4 * static_cast<double>(good)
                              : (static_cast<double>(good) + static_cast<double>(bad)) / 2;
    if (room) {
      const std::pair point{static_cast<double>(next), static_cast<double>(*room)};
      const double slope =
          last_point ? (point.second - last_point->second) / (point.first - last_point->first) : 0;
      if (slope < 0 && tries < kTriesBeforeHalving) guess = std::floor(point.first - point.second / slope);
      last_point = point;
    }
    guess = std::clamp(guess, 0.0, kMostGrowth * static_cast<double>(std::max<int64_t>(good, 1)));
    next = std::max(good + 1, std::min(static_cast<int64_t>(guess), bad - 1));
  }
  return good;
}

std::optional<int64_t> largest_fitting(int64_t least, int64_t bound, int64_t exact_up_to,
                                       const std::function<bool(int64_t)>& fits) {
  constexpr int64_t kStepsPerWhole = 200;
  constexpr int64_t kMostRescanned = 8;
  for (int64_t n = bound; n > exact_up_to && n >= least; n -= std::max<int64_t>(n / kStepsPerWhole, 1)) {
    if (fits(n)) return n;
  }
  if (least > exact_up_to) return bound >= least && fits(least) ? std::optional(least) : std::nullopt;
  // The answer will be in the exact range, so the numbers skipped above have to be tried as well.
  for (int64_t n = std::min(bound, kMostRescanned * exact_up_to); n >= least; --n) {
    if (fits(n)) return n;
  }
  return std::nullopt;
}

}  // namespace plan
