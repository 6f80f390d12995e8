#include "solve/comparisons.hpp"

#include "answer/findings/memory.hpp"
#include "solve/search/batch_search.hpp"

namespace plan {
namespace {

int64_t largest_up_to(Fitter& fitter, const Placement& placement, int64_t multiple_of) {
  const BatchLimits limits{.most = placement.total(), .multiple_of = multiple_of};
  return BatchSearch(fitter, placement.inputs[0]).largest(limits).value_or(Placement()).total();
}

}  // namespace

int64_t batch_without_fallback(const Job& job, Schedules& schedules, const Placement& placement,
                               int64_t multiple_of) {
  Fitter strict(job, schedules, {.first_choice_only = true});
  return largest_up_to(strict, placement, multiple_of);
}

std::optional<Finding> compare_with_all_gpus(const Job& job, Schedules& schedules, const Placement& placement,
                                             const BatchLimits& limits) {
  if (placement.gpus.size() == job.gpus.size()) return std::nullopt;
  Fitter fitter(job, schedules);
  const std::optional<Placement> on_all = BatchSearch(fitter, placement.inputs[0]).largest_on_all(limits);
  if (!on_all || on_all->total() >= placement.total()) return std::nullopt;
  return FewerGpusHoldMore{.splits_evenly = job.split() == Split::even,
                           .all_gpus = std::ssize(job.gpus),
                           .batch_on_all = on_all->total(),
                           .gpus = std::ssize(placement.gpus),
                           .batch = placement.total()};
}

std::optional<Finding> compare_with_pinned(const Job& job, const Placement& placement, int64_t multiple_of) {
  const std::string& pin = job.workload.training().framework;
  if (pin.empty()) return std::nullopt;
  Job pinned = job;
  const Framework& framework = pinned.workload.framework = parse_framework(pin);
  const RunOptions& options = job.workload.options;
  if (framework.name() == job.workload.framework.name() ||
      framework.family != job.workload.framework.family || !framework.supports(job.gpus[0].card.capability) ||
      framework.lacks(options) != nullptr || framework.lacks_bfloat16(options)) {
    return std::nullopt;
  }
  Schedules schedules(pinned.workload);
  Fitter fitter(pinned, schedules);
  const int64_t less = largest_up_to(fitter, placement, multiple_of);
  if (less == placement.total()) return std::nullopt;
  return PinAllowsLess{pin, less};
}

}  // namespace plan
