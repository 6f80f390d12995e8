#include "solve/search/window_search.hpp"

#include <bit>
#include <cmath>

#include "solve/search/scan.hpp"

namespace plan {

Job with_window(const Job& job, int64_t side) {
  Job changed = job;
  Model& model = changed.workload.model;
  model.parameters.at(model.trainer.testing.window_parameter) = Value(side);
  model.recent_graphs = std::make_shared<RecentGraphs>();
  return changed;
}

std::optional<int64_t> largest_window(const Job& job, const TestScales& goal) {
  const Model& model = job.workload.model;
  if (!model.parameters.contains(model.trainer.testing.window_parameter)) return std::nullopt;
  const SizeRule& rule = model.trainer.sizes;
  const Placement all = test_placement(job, goal.image, goal.candidates.value, goal.batch);
  const auto ask = [&](int64_t index, const auto& question) {
    const Job windowed = with_window(job, rule.side_at(index));
    Schedules schedules(windowed.workload);
    Fitter fitter(windowed, schedules);
    return question(fitter);
  };
  // The largest scale alone is quicker to ask about, and rules most windows out.
  const GpuShare share = gpu_share(
      job, test_placement(job, goal.image, {std::ranges::max(goal.candidates.value)}, goal.batch), 0);
  const auto headroom = [&](Fitter& fitter) {
    return fitter.is_rejected(share) ? std::optional<Bytes>(0) : fitter.headroom(0, share);
  };
  const auto fits = [&](Fitter& fitter) { return fitter.fits(0, share) && fitter.fits(all); };
  const Size largest = all.largest_input();
  const int64_t whole = std::max<int64_t>(rule.index_at_most(std::max(largest.height, largest.width)), 1);
  // Memory goes with the window's area, so the search for a bound counts parts of that.
  constexpr int64_t kParts = 256;
  const auto index_of = [&](int64_t parts) {
    return std::clamp<int64_t>(std::llround(to_double(whole) * std::sqrt(to_double(parts) / kParts)), 1,
                               whole);
  };
  const int64_t bound = index_of(
      1 + last_with_headroom(1, kParts, [&](int64_t parts) { return ask(index_of(parts), headroom); }));
  // Round sides, eight to each doubling. Whether one between them fits is the luck of the allocator's gaps.
  constexpr uint64_t kStepsInDoubling = 8;
  const auto step_at = [](int64_t index) {
    return std::max<int64_t>(
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(index)) / kStepsInDoubling), 1);
  };
  for (int64_t index = bound - bound % step_at(bound); index > 0; index -= step_at(index - 1)) {
    if (ask(index, fits)) return rule.side_at(index);
  }
  return std::nullopt;
}

}  // namespace plan
