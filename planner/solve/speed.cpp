#include "solve/speed.hpp"

#include "answer/findings/speed.hpp"
#include "solve/search/scan.hpp"
#include "solve/search/speed_search.hpp"

namespace plan {
namespace {

std::vector<ScaleTime> scale_times(StepTimer& timer, const Evidence& evidence) {
  const Placement& placement = evidence.placement;
  const auto* goal = std::get_if<TestScales>(&evidence.goal);
  const auto candidates = goal != nullptr ? goal->candidates : claims_of(evidence.goal).scales;
  if (!placement.image || !candidates) return {};
  std::vector<ScaleTime> times;
  for (const double scale : candidates->value) {
    const Placement alone = test_placement(timer.job, *placement.image, {scale}, placement.total());
    try {
      times.push_back({.scale = scale,
                       .seconds_per_image = timer.step_times(alone)[0].seconds / to_double(alone.total()),
                       .runs = !evidence.scales || has_item(evidence.scales->kept, scale)});
    } catch (const InputError&) {
      continue;  // The network does not take that size, which is why the scale was dropped.
    }
  }
  return times;
}

// Where the GPUs spend much of a step on their exchange, one of them may be faster with the whole batch.
std::optional<Placement> whole_batch_on_one(StepTimer& timer, Schedules& schedules,
                                            const Placement& placement, double wanted_rate) {
  const OwnTime& own = timer.estimate(placement, 0, placement.chunks[0], placement.total());
  if (to_double(placement.total()) < wanted_rate * (own.forward_seconds + own.backward_seconds))
    return std::nullopt;
  const Placement alone{
      .gpus = {placement.gpus[0]}, .chunks = {placement.total()}, .inputs = placement.inputs};
  Fitter fitter(timer.job, schedules);
  const bool is_faster = fitter.headroom(alone.gpus[0], gpu_share(timer.job, alone, 0)).value_or(-1) >= 0 &&
                         timer.estimated_images_per_second(alone) >= wanted_rate;
  return is_faster && fitter.fits(alone) ? std::optional(alone) : std::nullopt;
}

// A GPU that only followed has the optimizer to carry once it is the first.
std::optional<Placement> with_room_to_lead(const Job& job, Schedules& schedules, Placement placement) {
  Fitter fitter(job, schedules);
  placement.chunks[0] = last_with_headroom(job.least_chunk(), placement.chunks[0], [&](int64_t chunk) {
    return fitter.headroom(placement.gpus[0], gpu_share(job, placement, 0, chunk,
                                                        placement.total() - placement.chunks[0] + chunk));
  });
  return placement.chunks[0] >= job.least_chunk() ? std::optional(placement) : std::nullopt;
}

std::optional<SlowSplit> slow_split(StepTimer& timer, Schedules& schedules, const Evidence& evidence) {
  const Job& job = timer.job;
  const Placement& placement = evidence.placement;
  const auto* largest = std::get_if<LargestBatch>(&evidence.goal);
  const bool is_settled = largest != nullptr && largest->prefers == Preference::speed;
  if (is_settled || placement.gpus.size() == 1 || job.workload.mode != Mode::train ||
      has_fault(evidence.findings))
    return std::nullopt;
  const double rate_now = timer.estimated_images_per_second(placement);
  const double wanted_rate = SlowSplit::kLeastGain * rate_now;
  std::optional<Placement> faster;
  // Another batch would change the training, so keeping a given one is the better advice.
  if (stated_run(evidence.goal) != nullptr && job.has_unlike_cards()) {
    Fitter fitter(job, schedules);
    faster = faster_chunks(fitter, timer, placement, wanted_rate);
  }
  if (!faster && largest == nullptr && !goes_by_speed(job, evidence.goal))
    faster = whole_batch_on_one(timer, schedules, placement, wanted_rate);
  // A search for the input has the batch that it was given, or the least.
  if (!faster && !evidence.answers<LargestInput>())
    faster =
        faster_within(timer, placement, largest != nullptr ? largest->limits : BatchLimits(), wanted_rate);
  if (faster) faster = with_room_to_lead(job, schedules, *faster);
  if (!faster || timer.estimated_images_per_second(*faster) < wanted_rate) return std::nullopt;
  const bool keeps_batch = largest == nullptr && faster->total() == placement.total();
  SlowSplit slow{.takes_all_gpus = faster->gpus == placement.gpus,
                 .images_per_second = timer.estimated_images_per_second(*faster),
                 .images_per_second_now = rate_now,
                 .kept_batch = keeps_batch ? std::optional(placement.total()) : std::nullopt,
                 .batch_is_given = largest == nullptr,
                 .is_from_a_search = stated_run(evidence.goal) == nullptr};
  for (const int gpu : faster->gpus) slow.cards.push_back(job.gpus[gpu].card.name);
  return slow;
}

}  // namespace

bool goes_by_speed(const Job& job, const Goal& goal) {
  const bool splits_given_batch =
      std::holds_alternative<SplitBatch>(goal) || std::holds_alternative<LargestInput>(goal);
  return preference_of(goal) == Preference::speed || (splits_given_batch && job.has_unlike_cards());
}

void add_times(const Job& job, Schedules& schedules, Evidence& evidence) {
  StepTimer timer(job);
  const std::vector<StepTime> times = timer.step_times(evidence.placement);
  for (size_t i = 0; i < times.size(); ++i) evidence.gpus[i].time = times[i];
  evidence.scale_times = scale_times(timer, evidence);
  if (const std::optional<SlowSplit> slow = slow_split(timer, schedules, evidence))
    evidence.findings.emplace_back(*slow);
}

}  // namespace plan
