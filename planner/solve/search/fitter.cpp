#include "solve/search/fitter.hpp"

#include "solve/gist.hpp"

namespace plan {

namespace {

// In place of a floor.
constexpr Bytes kPastLimit = -1;
constexpr Bytes kRejected = -2;

constexpr Bytes kRoomyDivisor = 50;  // It decides how long a search takes, and never its answer.

}  // namespace

Bytes most_live_bytes(const Trace& trace) {
  Bytes live = 0;
  Bytes most = 0;
  for (const Event& event : trace.events) {
    if (event.kind == Event::Kind::allocate) live += trace.storages[event.subject].bytes;
    if (event.kind == Event::Kind::release) live -= trace.storages[event.subject].bytes;
    most = std::max(most, live);
  }
  return most;
}

Fitter::Fitter(const Job& searched, Schedules& schedules, Demands demands)
    : job(searched), schedules_(schedules), demands_(demands), remembered_(searched) {
  std::map<std::tuple<std::string, Bytes, Bytes>, int> firsts;
  for (const Gpu& gpu : job.gpus) {
    kinds_.push_back(
        firsts.try_emplace({gpu.card.name, gpu.free_bytes, gpu.measured_overhead_bytes}, kinds_.size())
            .first->second);
  }
  all_alike_ = firsts.size() == 1;
}

Bytes Fitter::floor_or_mark(const GpuShare& share) {
  const auto work_out = [&] {
    // What is new here will be new to cuDNN too.
    const Engines::Depth depth =
        job.workload.options.autotune ? Engines::Depth::leading : Engines::Depth::first;
    job.engines(job.gpus.at(0)).expect_questions(depth);
    try {
      return Remembered::Numbers{tensor_floor(job.workload, share).value_or(kPastLimit)};
    } catch (const ShapeError&) {
      return Remembered::Numbers{kRejected};
    }
  };
  return remembered_.about(share, "floor", work_out).at(0);
}

bool Fitter::is_rejected(const GpuShare& share) { return floor_or_mark(share) == kRejected; }

std::optional<Bytes> Fitter::floor_bytes(const GpuShare& share) {
  const Bytes floor = floor_or_mark(share);
  if (floor == kRejected) return tensor_floor(job.workload, share);  // Which throws the reason.
  return floor == kPastLimit ? std::nullopt : std::optional(floor);
}

std::optional<Bytes> Fitter::headroom(int gpu, const GpuShare& share) {
  const std::optional<Bytes> floor = floor_bytes(share);
  if (!floor) return std::nullopt;
  return budget_for(job, job.gpus[gpu], share).capacity(0) - *floor;
}

// It asks nothing of cuDNN, which may still be loading.
Bytes Fitter::spare_beside_tensors(const Gpu& gpu, const GpuShare& share) {
  const Card& card = gpu.card;
  const std::string question =
      strf("live {} {} {}", card.capability, card.multiprocessors, card.threads_per_multiprocessor);
  const auto work_out = [&] {
    const auto schedule = schedules_.get(card, share);
    return Remembered::Numbers{schedule->trace.broken_limits.empty() ? most_live_bytes(schedule->trace)
                                                                     : kPastLimit};
  };
  const Bytes live_bytes = remembered_.about(share, question, work_out).at(0);
  return live_bytes == kPastLimit ? -1 : budget_for(job, gpu, share).capacity(0) - live_bytes;
}

bool Fitter::passes(const Gpu& gpu, const GpuShare& share, Bytes spare_bytes) {
  const auto schedule = schedules_.get(gpu.card, share);
  const Budget budget = budget_for(job, gpu, share);
  // Until one has failed, a share with room to spare will probably be the answer, which is checked by whole
  // replays. Making those now spares the shorter ones, and asking cuDNN twice.
  const bool checks_now =
      demands_.is_for_the_answer && !has_seen_failure_ && spare_bytes > budget.capacity(0) / kRoomyDivisor;
  if (checks_now && job.workload.options.autotune)
    job.engines(gpu).expect(schedule->trace.operations, Engines::Depth::all);
  for (int step = 0; step < Budget::kSteps; ++step) {
    PaperDevice device(budget.capacity(step), budget.outside_bytes, budget.when_full);
    const Replay result =
        replay(*schedule, job.workload, job.engines(gpu), device,
               {.first_choice_only = demands_.first_choice_only,
                .verdict_only = !checks_now && budget.outside_bytes == 0 && !demands_.no_search_risk});
    if (checks_now) remembered_gist(remembered_, gpu, share, step, [&]() -> const Replay& { return result; });
    has_seen_failure_ = has_seen_failure_ || result.failure;
    if (result.failure || (demands_.no_search_risk && result.risk)) return false;
    if (step == 0 && !checks_now && demands_.is_for_the_answer && job.workload.options.autotune)
      job.engines(gpu).expect(schedule->trace.operations, Engines::Depth::all);
    if ((!device.refused() && !result.risk && !result.trials_cut) || budget.margin_bytes == 0)
      break;  // More room would change nothing.
  }
  return true;
}

bool Fitter::verdict(const Gpu& gpu, const GpuShare& share) {
  const Bytes spare_bytes = spare_beside_tensors(gpu, share);
  if (spare_bytes < 0) return false;
  const std::string question = strf("passes {:d}{:d}", demands_.first_choice_only, demands_.no_search_risk);
  return remembered_
             .about_replays(gpu, share, question,
                            [&] { return Remembered::Numbers{passes(gpu, share, spare_bytes) ? 1 : 0}; })
             .at(0) != 0;
}

bool Fitter::fits(int gpu, const GpuShare& share) {
  const std::pair key{kinds_[gpu], share};
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  try {
    return verdicts_[key] =
               !is_rejected(share) && headroom(gpu, share).value_or(-1) >= 0 && verdict(job.gpus[gpu], share);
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
