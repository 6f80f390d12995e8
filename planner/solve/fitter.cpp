#include "solve/fitter.hpp"

namespace plan {

Fitter::Fitter(const Job& searched, Schedules& schedules, Demands demands)
    : job(searched), schedules_(schedules), demands_(demands) {
  std::map<std::tuple<std::string, Bytes, Bytes>, int> firsts;
  for (const Gpu& gpu : job.gpus) {
    kinds_.push_back(
        firsts.try_emplace({gpu.card.name, gpu.free_bytes, gpu.measured_overhead_bytes}, kinds_.size())
            .first->second);
  }
}

std::optional<Bytes> Fitter::headroom(int gpu, const Share& share) {
  const std::optional<Bytes> floor = schedules_.floor_bytes(share);
  if (!floor) return std::nullopt;
  return budget_for(job, job.gpus[gpu], share).capacity(0) - *floor;
}

bool Fitter::passes(const Gpu& gpu, const Share& share) {
  const auto schedule = schedules_.get(gpu.card, share);
  if (!schedule->trace.broken_limits.empty()) return false;
  const Budget budget = budget_for(job, gpu, share);
  for (int step = 0; step < Budget::kSteps; ++step) {
    PaperDevice device(budget.capacity(step), budget.outside_bytes);
    const Replay result =
        replay(*schedule, job.recipe, job.engines(gpu), device, {demands_.first_choice_only, false});
    if (result.failure || (demands_.no_search_risk && result.risk)) return false;
    if ((!device.refused() && !result.risk && !result.trials_cut) || budget.margin_bytes == 0)
      break;  // More room would change nothing.
  }
  return true;
}

bool Fitter::fits(int gpu, const Share& share) {
  const std::pair key{kinds_[gpu], share};
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  bool verdict = false;
  try {
    verdict = headroom(gpu, share).value_or(-1) >= 0 && passes(job.gpus[gpu], share);
  } catch (const ShapeError&) {
    verdict = false;
  }
  return verdicts_[key] = verdict;
}

}  // namespace plan
