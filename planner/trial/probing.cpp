#include "trial/probing.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace plan {
namespace {

constexpr int64_t kEnoughPercent = 3;
constexpr size_t kMostProbes = 24;

double real(int64_t number) { return static_cast<double>(number); }

// The largest value from `low` to `high` that passes a test which `low` is taken to pass, and which is
// monotone.
int64_t last_passing(const Ladder& ladder, int64_t low, int64_t high,
                     const std::function<bool(int64_t)>& passes) {
  for (int64_t above = high + ladder.step; above - low > ladder.step;) {
    const int64_t middle = std::clamp(ladder.at_most(std::sqrt(real(low) * real(above))), low + ladder.step,
                                      above - ladder.step);
    (passes(middle) ? low : above) = middle;
  }
  return low;
}

// Near the edge a value may fit where a smaller one does not, so this comes down from above, as the search
// for a description does.
int64_t expected_edge(const Ladder& ladder, int64_t low, int64_t ceiling, const Forecast& forecast) {
  constexpr double kScanRatio = 1.005;
  constexpr int kMostScanned = 64;
  int64_t value = ceiling;
  for (int scanned = 0; value > low && scanned < kMostScanned; ++scanned) {
    if (forecast(value) == Outlook::fits) return value;
    value = ladder.at_most(std::min(real(value) / kScanRatio, real(value - 1)));
  }
  return last_passing(ladder, low, std::max(low, value),
                      [&](int64_t each) { return forecast(each) == Outlook::fits; });
}

}  // namespace

int64_t Ladder::at_most(double value) const {
  return least + static_cast<int64_t>(std::max(std::min(value, real(most)) - real(least), 0.0)) / step * step;
}

int64_t Ladder::at_least(double value) const { return at_most(std::ceil(value) + real(step - 1)); }

int64_t Ladder::beyond(int64_t value) const {
  return at_least(real(ceil_div(value * (100 + kEnoughPercent), 100)));
}

int64_t Ladder::short_of(int64_t value) const { return at_most(real(value * 100) / (100 + kEnoughPercent)); }

int64_t expected_value(const Ladder& ladder, const Forecast& forecast) {
  const int64_t ceiling = last_passing(ladder, ladder.least, ladder.at_most(HUGE_VAL),
                                       [&](int64_t value) { return forecast(value) != Outlook::too_large; });
  return expected_edge(ladder, ladder.least, ceiling, forecast);
}

std::optional<int64_t> next_value(const Ladder& ladder, const std::vector<Probe>& probes,
                                  const Forecast& forecast) {
  int64_t low = 0;
  int fitting = 0;
  std::set<int64_t> failing;  // Above `low`.
  for (const Probe& probe : probes) {
    fitting += probe.fits ? 1 : 0;
    if (probe.fits) low = std::max(low, probe.value);
    if (!probe.fits) failing.insert(probe.value);
  }
  failing.erase(failing.begin(), failing.upper_bound(low));
  if (probes.size() >= kMostProbes) return std::nullopt;
  if (fitting == 0) {
    if (failing.empty() || *failing.begin() <= ladder.least) return std::nullopt;
    return ladder.at_most(real(*failing.begin()) / 2);
  }

  const int64_t beyond = ladder.beyond(low);
  if (beyond <= low || failing.contains(beyond)) return std::nullopt;
  // Memory is not monotone in the value, so a failure says little about a larger one whose tensors would fit.
  if (!failing.empty() && *failing.begin() < beyond)
    return forecast(beyond) == Outlook::too_large ? std::nullopt : std::optional(beyond);

  const int64_t highest = ladder.at_most(failing.empty() ? HUGE_VAL : real(*failing.begin() - 1));
  const int64_t ceiling = last_passing(ladder, low, highest,
                                       [&](int64_t value) { return forecast(value) != Outlook::too_large; });
  // One launch gives only a guess. The second is far enough from it to show each request's growth, and still
  // likely to fit.
  const int64_t halfway = ladder.at_most(real(ceiling) / std::pow(2, 1.0 / ladder.power));
  if (fitting == 1 && halfway > beyond && ceiling < ladder.at_most(HUGE_VAL)) return halfway;

  int64_t next = expected_edge(ladder, low, ceiling, forecast);
  // More has fitted than the forecast expects, again and again, so the strides double.
  constexpr int kUsualFitting = 5;
  if (failing.empty() && fitting > kUsualFitting)
    next =
        std::max(next, ladder.at_most(real(low) + std::ldexp(real(beyond - low), fitting - kUsualFitting)));
  if (!failing.empty()) {
    // If the one after this fits, the failure above it ends the search, or else one more launch does.
    const int64_t too_low = last_passing(
        ladder, low, highest, [&](int64_t value) { return ladder.beyond(value) < *failing.begin(); });
    if (ladder.beyond(too_low) < *failing.begin()) next = std::min(next, too_low + ladder.step);
    // The forecast has been wrong again and again, so the strides double.
    const auto misses = static_cast<int>(failing.size());
    const double stride = std::pow(1 + real(kEnoughPercent) / 100, std::exp2(misses - 2));
    if (misses > 2) {
      next = std::min(next, ladder.at_most(std::max(real(*failing.begin()) / stride,
                                                    std::sqrt(real(low) * real(*failing.begin())))));
    }
    if (next > low && ladder.beyond(next) == *failing.begin()) return next;
  }
  return std::max(next, beyond);
}

}  // namespace plan
