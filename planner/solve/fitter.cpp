#include "solve/fitter.hpp"

namespace plan {
namespace {

// Everything that flags, a config or advice can change about a workload, apart from its model's parameters.
std::string key_of(const Workload& r) {
  const Training& t = r.training();
  return strf("{} {:d} {} {} {} {} {:d}{:d} {} {} {} {} {:d}{:d} {}", r.framework.name(),
              r.framework.behaviours.zero_grad_frees, name_of(r.mode), name_of(r.precision),
              name_of(r.format), name_of(r.allocator), r.tf32, r.autotunes(), name_of(t.optimizer),
              name_of(t.zero_grad), name_of(t.validation), name_of(t.parallel), t.distributed_alone,
              t.shares_gradients, r.testing().batch);
}

std::string key_of(const GpuShare& share) {
  std::string key = strf("{}/{} {} {:d} {}", share.chunk, share.total, share.gpus, share.first,
                         format_size(share.image.value_or(Size())));
  for (const Size input : share.inputs) key += strf(" {}", format_size(input));
  return key;
}

}  // namespace

Fitter::Fitter(const Job& searched, Schedules& schedules, Demands demands)
    : job(searched), schedules_(schedules), demands_(demands), workload_key_(key_of(searched.workload)) {
  std::map<std::tuple<std::string, Bytes, Bytes>, int> firsts;
  for (const Gpu& gpu : job.gpus) {
    kinds_.push_back(
        firsts.try_emplace({gpu.card.name, gpu.free_bytes, gpu.measured_overhead_bytes}, kinds_.size())
            .first->second);
  }
}

int64_t Fitter::remembered(const std::string& question, const GpuShare& share,
                           const std::function<int64_t()>& work_out) {
  if (job.earlier_searches == nullptr) return work_out();
  const std::string key = strf("{} {} {}", workload_key_, key_of(share), question);
  if (const auto known = to_integer(job.earlier_searches->find(key).value_or(""))) return *known;
  const int64_t answer = work_out();
  job.earlier_searches->store(key, std::to_string(answer));
  return answer;
}

std::optional<Bytes> Fitter::floor_bytes(const GpuShare& share) {
  const Bytes floor = remembered("floor", share, [&] { return schedules_.floor_bytes(share).value_or(-1); });
  return floor < 0 ? std::nullopt : std::optional(floor);
}

std::optional<Bytes> Fitter::headroom(int gpu, const GpuShare& share) {
  const std::optional<Bytes> floor = floor_bytes(share);
  if (!floor) return std::nullopt;
  return budget_for(job, job.gpus[gpu], share).capacity(0) - *floor;
}

bool Fitter::passes(const Gpu& gpu, const GpuShare& share) {
  const auto schedule = schedules_.get(gpu.card, share);
  if (!schedule->trace.broken_limits.empty()) return false;
  const Budget budget = budget_for(job, gpu, share);
  for (int step = 0; step < Budget::kSteps; ++step) {
    PaperDevice device(budget.capacity(step), budget.outside_bytes);
    const Replay result =
        replay(*schedule, job.workload, job.engines(gpu), device, {demands_.first_choice_only, false});
    if (result.failure || (demands_.no_search_risk && result.risk)) return false;
    if ((!device.refused() && !result.risk && !result.trials_cut) || budget.margin_bytes == 0)
      break;  // More room would change nothing.
  }
  return true;
}

bool Fitter::fits(int gpu, const GpuShare& share) {
  const std::pair key{kinds_[gpu], share};
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  bool verdict = false;
  try {
    if (headroom(gpu, share).value_or(-1) >= 0) {
      const Gpu& own = job.gpus[gpu];
      const Budget budget = budget_for(job, own, share);
      const std::string engines = own.ordinal ? "" : job.engines(own).identity();
      const std::string question =
          strf("{} {} {} {:d}{:d} {}", budget.capacity(0), budget.margin_bytes, budget.outside_bytes,
               demands_.first_choice_only, demands_.no_search_risk, engines);
      verdict = engines.empty() ? passes(own, share)
                                : remembered(question, share, [&] { return passes(own, share); }) != 0;
    }
  } catch (const ShapeError&) {
    verdict = false;
  }
  return verdicts_[key] = verdict;
}

}  // namespace plan
