#pragma once

#include "answer/finding.hpp"
#include "answer/goal.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

// A batch that was found, beside what slightly different jobs would give.
namespace plan {

// The largest batch up to the answer's for which no layer has to fall back to another engine; 0 if none.
int64_t batch_without_fallback(const Job& job, Schedules& schedules, const Placement& placement,
                               int64_t multiple_of);

// Why leaving GPUs out pays, where all of them together could have run.
std::optional<Finding> compare_with_all_gpus(const Job& job, Schedules& schedules, const Placement& placement,
                                             const BatchLimits& limits);

// Where the version that the trainer pins would allow less.
std::optional<Finding> compare_with_pinned(const Job& job, const Placement& placement, int64_t multiple_of);

}  // namespace plan
