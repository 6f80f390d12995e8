#include "solve/fitter.hpp"

#include "memory/replay.hpp"

namespace plan {
namespace {

std::string key_of(const GpuShare& share) {
  std::string key = strf("{}/{} {} {:d} {}", share.chunk, share.total, share.gpus, share.first,
                         format_size(share.image.value_or(Size())));
  for (const Size input : share.inputs) key += strf(" {}", format_size(input));
  return key;
}

}  // namespace

std::string cache_key(const Workload& workload) {
  std::string key =
      strf("{} {} {}", workload.framework.name(),
           workload.framework.behaviours.blas_workspace_bytes.value_or(-1), name_of(workload.mode));
  for (const RunOption& option : run_option_table()) key += " " + option.print(workload.options);
  return digest_of(key);  // A list of blocks can be long.
}

Fitter::Fitter(const Job& searched, Schedules& schedules, Demands demands)
    : job(searched), schedules_(schedules), demands_(demands), workload_key_(cache_key(searched.workload)) {
  std::map<std::tuple<std::string, Bytes, Bytes>, int> firsts;
  for (const Gpu& gpu : job.gpus) {
    kinds_.push_back(
        firsts.try_emplace({gpu.card.name, gpu.free_bytes, gpu.measured_overhead_bytes}, kinds_.size())
            .first->second);
  }
  all_alike_ = firsts.size() == 1;
}

std::string Fitter::stored_key(const std::string& question, const GpuShare& share) const {
  return strf("{} {} {}", workload_key_, key_of(share), question);
}

std::optional<int64_t> Fitter::recall(const std::string& question, const GpuShare& share) const {
  if (job.earlier_searches == nullptr) return std::nullopt;
  return to_integer(job.earlier_searches->find(stored_key(question, share)).value_or(""));
}

void Fitter::remember(const std::string& question, const GpuShare& share, int64_t answer) const {
  if (job.earlier_searches == nullptr) return;
  job.earlier_searches->store(stored_key(question, share), std::to_string(answer));
}

std::optional<Bytes> Fitter::floor_bytes(const GpuShare& share) {
  constexpr Bytes kPastLimit = -1;
  if (const auto known = recall("floor", share)) return *known == kPastLimit ? std::nullopt : known;
  const std::optional<Bytes> floor = schedules_.floor_bytes(share);
  remember("floor", share, floor.value_or(kPastLimit));
  return floor;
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
    PaperDevice device(budget.capacity(step), budget.outside_bytes, budget.when_full);
    const Replay result = replay(*schedule, job.workload, job.engines(gpu), device,
                                 {.first_choice_only = demands_.first_choice_only,
                                  .verdict_only = budget.outside_bytes == 0 && !demands_.no_search_risk});
    if (result.failure || (demands_.no_search_risk && result.risk)) return false;
    if ((!device.refused() && !result.risk && !result.trials_cut) || budget.margin_bytes == 0)
      break;  // More room would change nothing.
  }
  return true;
}

bool Fitter::verdict(const Gpu& gpu, const GpuShare& share) {
  const std::string engines = gpu.ordinal ? "" : job.engines(gpu).identity();
  if (engines.empty()) return passes(gpu, share);
  const Budget budget = budget_for(job, gpu, share);
  const std::string question =
      strf("{} {} {} {} {:d}{:d} {}", budget.capacity(0), budget.margin_bytes, budget.outside_bytes,
           static_cast<int>(budget.when_full), demands_.first_choice_only, demands_.no_search_risk, engines);
  if (const auto known = recall(question, share)) return *known != 0;
  const bool passed = passes(gpu, share);
  // If cuDNN failed on the way, formulas answered in its place, and the verdict is not cuDNN's to keep.
  if (job.engines(gpu).identity() == engines) remember(question, share, passed ? 1 : 0);
  return passed;
}

bool Fitter::fits(int gpu, const GpuShare& share) {
  const std::pair key{kinds_[gpu], share};
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  try {
    return verdicts_[key] = headroom(gpu, share).value_or(-1) >= 0 && verdict(job.gpus[gpu], share);
  } catch (const ShapeError&) {
    return verdicts_[key] = false;
  }
}

bool Fitter::fits(const Placement& placement) {
  const int64_t total = placement.total();
  for (int position = 0; position < std::ssize(placement.chunks); ++position) {
    const int gpu = placement.gpus[position];
    const int64_t chunk = placement.chunks[position];
    const bool same_as_last = position > 1 && chunk == placement.chunks[position - 1] &&
                              kinds_[gpu] == kinds_[placement.gpus[position - 1]];
    if (same_as_last) continue;
    if (chunk < job.least_chunk() || !fits(gpu, gpu_share(job, placement, position, chunk, total)))
      return false;
  }
  return true;
}

}  // namespace plan
