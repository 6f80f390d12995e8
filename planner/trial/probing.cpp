#include "trial/probing.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace plan {
namespace {

constexpr double kCloseRatio = 1.05;
constexpr double kEnoughRatio = 1.1;
constexpr int kUsualLaunches = 8;
constexpr int kMostLaunches = 24;

double real(int64_t number) { return static_cast<double>(number); }

// Where tensors alone would fill a card, by lines through the two largest of `fitting`.
double ceiling_of(const Ladder& ladder, const std::vector<const Probe*>& fitting) {
  const auto work = [&](const Probe& probe) { return std::pow(real(probe.value), ladder.power); };
  const Probe& last = *fitting.back();
  const Probe* before = fitting.size() > 1 ? fitting[fitting.size() - 2] : nullptr;
  double least = HUGE_VAL;
  for (size_t i = 0; i < last.loads.size(); ++i) {
    const Load& load = last.loads[i];
    const double slope = before != nullptr && before->loads.size() == last.loads.size()
                             ? real(load.bytes - before->loads[i].bytes) / (work(last) - work(*before))
                             : real(load.growing_bytes) / work(last);
    if (slope > 0) least = std::min(least, work(last) + real(load.capacity_bytes - load.bytes) / slope);
  }
  return std::pow(least, 1.0 / ladder.power);
}

// Each miss on the same side as the last doubles the stride.
double stride_after(ptrdiff_t misses, double first_ratio) {
  return std::pow(first_ratio, std::exp2(std::max<ptrdiff_t>(misses - 1, 0)));
}

}  // namespace

int64_t Ladder::at_most(double value) const {
  return least + static_cast<int64_t>(std::max(std::min(value, real(most)) - real(least), 0.0)) / step * step;
}

int64_t Ladder::at_least(double value) const { return at_most(std::ceil(value) + real(step - 1)); }

std::optional<int64_t> next_value(const Ladder& ladder, const std::vector<Probe>& probes, int launches) {
  std::vector<const Probe*> fitting;  // In rising order, since each probe lies above all that have fitted.
  std::set<int64_t> failing;          // Above those.
  for (const Probe& probe : probes) {
    if (probe.fits) fitting.push_back(&probe);
    if (probe.fits) failing.erase(failing.begin(), failing.upper_bound(probe.value));
    if (!probe.fits) failing.insert(probe.value);
  }
  if (launches >= kMostLaunches || (fitting.empty() && (failing.empty() || *failing.begin() <= ladder.least)))
    return std::nullopt;
  if (fitting.empty()) return ladder.at_most(real(*failing.begin()) / 2);

  const double low = real(fitting.back()->value);
  const double high = failing.empty() ? HUGE_VAL : real(*failing.begin());
  const double ceiling = ceiling_of(ladder, fitting);
  const int64_t lowest = ladder.at_least(low + 1);
  const int64_t highest = ladder.at_most(high - 1);
  if (real(lowest) <= low) return std::nullopt;

  // Memory is not monotone in the value, so a failure says little about a larger one whose tensors would fit.
  const int64_t tenth_more = ladder.at_least(low * 11 / 10);
  const bool is_confirmed =
      failing.contains(tenth_more) || (real(tenth_more) >= high && real(tenth_more) > ceiling);
  const bool is_close = real(highest) <= low || high <= low * kCloseRatio;
  if (high <= real(tenth_more) && launches >= kUsualLaunches) return std::nullopt;
  // Coming closer may take a second launch, to confirm again.
  if (is_confirmed && (is_close || launches + 2 > kUsualLaunches)) return std::nullopt;
  if (!is_confirmed && high <= real(tenth_more) * kEnoughRatio) return tenth_more;

  const auto between = [&](int64_t value) { return std::clamp(value, lowest, highest); };
  const double middle = std::sqrt(low * high);
  // The second probe is far enough from the first for a good line, and still quick and likely to fit.
  const double second = std::max(ceiling / std::pow(4, 1.0 / ladder.power), std::min(2 * low, ceiling));
  if (fitting.size() == 1) return between(ladder.at_most(failing.empty() ? second : middle));
  // The allocator always loses something, so the answer is likeliest in the stride just below the ceiling.
  const double aim = ceiling / std::pow(kCloseRatio, 1.0 / ladder.power);
  if (aim > low * kCloseRatio && (failing.empty() || aim < high / kCloseRatio))
    return between(ladder.at_most(aim));
  if (failing.empty())
    return between(ladder.at_most(low * stride_after(std::ssize(fitting) - 2, kCloseRatio)));
  return between(ladder.at_least(std::max(high / stride_after(std::ssize(failing), kEnoughRatio), middle)));
}

}  // namespace plan
