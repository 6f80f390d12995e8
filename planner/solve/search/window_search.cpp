#include "solve/search/window_search.hpp"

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
  const GpuShare share = gpu_share(job, all, 0);
  const auto headroom = [&](Fitter& fitter) {
    return fitter.is_rejected(share) ? std::optional<Bytes>(0) : fitter.headroom(0, share);
  };
  const auto fits = [&](Fitter& fitter) { return fitter.fits(all); };
  const Size largest = all.largest_input();
  const int64_t bound = last_with_headroom(1, rule.index_at_most(std::max(largest.height, largest.width)),
                                           [&](int64_t index) { return ask(index, headroom); });
  constexpr int64_t kExactIndex = 512;
  const auto index = largest_fitting(1, bound, kExactIndex, [&](int64_t each) { return ask(each, fits); });
  return index ? std::optional(rule.side_at(*index)) : std::nullopt;
}

}  // namespace plan
