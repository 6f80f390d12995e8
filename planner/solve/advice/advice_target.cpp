#include "solve/advice/advice_target.hpp"

#include "solve/search/scale_search.hpp"
#include "solve/search/speed_search.hpp"

namespace plan {

AdviceTarget::AdviceTarget(const Evidence& evidence)
    : placement_(evidence.placement),
      batch_(evidence.placement.total()),
      prefers_(preference_of(evidence.goal)) {
  if (const auto* largest = std::get_if<LargestBatch>(&evidence.goal)) {
    limits_ = largest->limits;
    if (!has_fault(evidence.findings))
      batch_ = std::min(largest->usual_batch.value_or(batch_), largest->limits.most);
  } else if (const auto* scales = std::get_if<TestScales>(&evidence.goal)) {
    scales_ = *scales;
  } else if (const auto* input = std::get_if<LargestInput>(&evidence.goal)) {
    // Where no size fits, what stands in the way is the batch.
    if (!has_fault(evidence.findings)) input_goal_ = *input;
    placement_is_given_ = input->chunks.has_value();
  } else if (const Estimate* run = stated_run(evidence.goal)) {
    placement_is_given_ = true;
    if (run->image && run->claims.scales)
      scales_ = TestScales{.image = *run->image, .candidates = *run->claims.scales, .batch = batch_};
  }
}

const char* AdviceTarget::quantity() const { return scales_ ? "scale" : input_goal_ ? "input" : "batch"; }

std::string AdviceTarget::wanted() const {
  return scales_ ? format_number(top_scale()) : std::to_string(batch_);
}

double AdviceTarget::top_scale() const {
  const std::vector<double>& candidates = scales_.value().candidates.value;
  return *std::max_element(candidates.begin(), candidates.end());
}

std::optional<Placement> AdviceTarget::running_on(Fitter& fitter) const {
  const Job& job = fitter.job;
  const auto if_it_fits = [&](const Placement& given) {
    return fitter.fits(given) ? std::optional(given) : std::nullopt;
  };
  if (scales_) {
    const std::vector<double> all =
        job.workload.testing().one_scale ? std::vector{top_scale()} : scales_->candidates.value;
    return if_it_fits(test_placement(job, scales_->image, all, batch_));
  }
  return placement_is_given_ ? if_it_fits(placement_) : best_split(fitter, input(), batch_, prefers_);
}

Reach AdviceTarget::scale_reach(const Job& job, Schedules& schedules, Fitter& fitter,
                                const TestScales& goal) const {
  const LargestScale largest = largest_scale(job, schedules, goal, fitting_scales(fitter, goal));
  const double scale = largest.unbounded ? top_scale() : largest.scale.value_or(0);
  return {.amount = scale,
          .figure = format_number(scale),
          .meets_goal = scale >= top_scale() && running_on(fitter),
          .images_per_second = StepTimer(job).estimated_images_per_second(placement_)};
}

Reach AdviceTarget::reach_of(const Job& job) const {
  Schedules schedules(job.workload);
  Fitter fitter(job, schedules);
  if (scales_) return scale_reach(job, schedules, fitter, *scales_);
  if (input_goal_) {
    const std::optional<Placement> found =
        largest_input(fitter, input_goal_->proportions, batch_, given_chunks());
    const Size size = found ? found->inputs[0] : Size();
    return {.amount = static_cast<double>(size.height * size.width * std::max<int64_t>(size.depth, 1)),
            .figure = format_size(size),
            .meets_goal = found.has_value(),
            .images_per_second = StepTimer(job).estimated_images_per_second(placement_)};
  }
  const std::optional<Placement> best =
      best_batch(fitter, input(), limits_.value_or(BatchLimits()), limits_ ? prefers_ : Preference::batch);
  const int64_t largest = best ? best->total() : 0;
  return {.amount = static_cast<double>(largest),
          .figure = std::to_string(largest),
          .meets_goal = limits_ ? largest >= batch_ : running_on(fitter).has_value(),
          .images_per_second = best ? StepTimer(job).estimated_images_per_second(*best) : 0};
}

}  // namespace plan
