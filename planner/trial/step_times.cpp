#include "trial/step_times.hpp"

#include "timing/step_time.hpp"

namespace plan {
namespace {

// Every GPU is taken to run what the first does, and gradients to be in float32.
std::vector<StepTime> estimated_times(const Attempt& attempt, const Card* card) {
  const HookReport& lead = attempt.lead;
  if (lead.kernels.empty()) return {};
  StepWork work{.kernels = lead.kernels};
  const Bytes gradient_bytes = attempt.trains() && attempt.gpus.size() > 1 ? 4 * lead.parameter_count : 0;
  work.link = lead.processes > 1 ? LinkTraffic{.all_reduced_bytes = gradient_bytes}
                                 : LinkTraffic{.shared_bytes = 2 * gradient_bytes};
  std::vector<CardRates> cards;
  std::vector<OwnTime> own;
  for (const UsedGpu& used : attempt.gpus) {
    cards.push_back(rates_of(card != nullptr ? *card : used.gpu.card));
    own.push_back(own_time(work, KernelClock(cards.back())));
  }
  const Link link = link_between(cards);
  std::vector<StepTime> times;
  times.reserve(own.size());
  for (const OwnTime& each : own)
    times.push_back({parallel_seconds(each, link) + serial_seconds(own[0], link)});
  return times;
}

}  // namespace

std::vector<StepTime> step_times_of(const Attempt& attempt) {
  std::vector<double> seconds = attempt.lead.batch_seconds;
  if (seconds.empty()) return estimated_times(attempt, nullptr);
  std::ranges::sort(seconds);
  return {attempt.gpus.size(), StepTime{seconds[(seconds.size() - 1) / 2], Source::measured}};
}

double estimated_images_per_second(const Attempt& attempt, const Card* card) {
  const std::vector<StepTime> times = estimated_times(attempt, card);
  return times.empty()
             ? 0
             : to_double(attempt.images_in_step()) / std::ranges::max(times, {}, &StepTime::seconds).seconds;
}

}  // namespace plan
