#include "solve/next_batch.hpp"

#include "memory/replay.hpp"
#include "solve/search/fitter.hpp"

namespace plan {
namespace {

using Barrier = NextBatch::Barrier;

Placement larger_by(int64_t images, const Job& job, const Evidence& largest, int64_t multiple_of) {
  Placement next = largest.placement;
  const int64_t gpus = std::ssize(next.gpus);
  if (job.split() == Split::even) {
    next.chunks = levelled(next.total() + round_up(images, std::lcm(multiple_of, gpus)), gpus);
    return next;
  }
  const auto spare_bytes = [](const GpuAnswer& gpu) { return gpu.memory.spare_bytes(); };
  next.chunks[std::ranges::max_element(largest.gpus, {}, spare_bytes) - largest.gpus.begin()] +=
      round_up(images, multiple_of);
  return next;
}

// The barrier, the phase and the bytes of the tensors, for a share that the search's first bound lets
// through.
Remembered::Numbers barrier_in_replay(const Job& job, Schedules& schedules, const Gpu& gpu,
                                      const GpuShare& share) {
  const auto numbers = [](Barrier barrier, Phase phase = Phase::setup, Bytes tensor_bytes = 0) {
    return Remembered::Numbers{static_cast<int>(barrier), static_cast<int>(phase), tensor_bytes};
  };
  const auto schedule = schedules.get(gpu.card, share);
  if (!schedule->trace.broken_limits.empty()) return numbers(Barrier::index_limit);
  const Budget budget = budget_for(job, gpu, share);
  if (const Bytes bytes = most_live_bytes(schedule->trace); bytes > budget.capacity(0))
    return numbers(Barrier::tensors, Phase::setup, bytes);
  PaperDevice device(budget.capacity(Budget::kSteps - 1), budget.outside_bytes, budget.when_full);
  const Replay on_whole =
      replay(*schedule, job.workload, job.engines(gpu), device, {.verdict_only = budget.outside_bytes == 0});
  return on_whole.failure ? numbers(Barrier::memory, on_whole.failure->phase) : numbers(Barrier::margin);
}

NextBatch barrier_to(const Placement& next, const Placement& largest, const Job& job, Schedules& schedules,
                     const BatchLimits& limits) {
  NextBatch result{.barrier = next.total() > limits.most ? Barrier::max_batch : Barrier::untried,
                   .batch = next.total()};
  // The search has already found why a GPU can take no more, so asking about that one first costs nothing.
  std::vector<int> positions = first_gpus(next.gpus.size());
  std::stable_partition(positions.begin(), positions.end(),
                        [&](int position) { return next.chunks[position] > largest.chunks[position]; });
  Fitter fitter(job, schedules);
  for (const int position : positions) {
    if (result.barrier != Barrier::untried) break;
    const Gpu& gpu = job.gpus[next.gpus[position]];
    const GpuShare share = gpu_share(job, next, position, next.chunks[position], result.batch);
    if (fitter.is_rejected(share) || fitter.fits(next.gpus[position], share)) continue;
    const Budget budget = budget_for(job, gpu, share);
    const std::optional<Bytes> floor_bytes = fitter.floor_bytes(share);
    result.budget_bytes = budget.bytes;
    const Bytes context_bytes = budget.includes_context ? budget.context_bytes : 0;
    result.tensor_bytes = floor_bytes.value_or(0) + context_bytes;
    if (!floor_bytes || *floor_bytes > budget.capacity(0)) {
      result.barrier = floor_bytes ? Barrier::tensors : Barrier::index_limit;
      continue;
    }
    const Remembered::Numbers found = Remembered(job).about_replays(
        gpu, share, "barrier", [&] { return barrier_in_replay(job, schedules, gpu, share); });
    result.barrier = static_cast<Barrier>(found.at(0));
    result.phase = static_cast<Phase>(found.at(1));
    result.tensor_bytes = found.at(2) + context_bytes;
  }
  return result;
}

}  // namespace

NextBatch next_batch_of(const Job& job, Schedules& schedules, const Evidence& largest,
                        const BatchLimits& limits) {
  // Among large batches the search goes in steps of half a percent, so the very next one may fit.
  const int64_t percent = ceil_div(largest.placement.total(), 100);
  const NextBatch next =
      barrier_to(larger_by(1, job, largest, limits.multiple_of), largest.placement, job, schedules, limits);
  if (next.barrier != Barrier::untried) return next;
  return barrier_to(larger_by(percent, job, largest, limits.multiple_of), largest.placement, job, schedules,
                    limits);
}

}  // namespace plan
