#pragma once

#include "answer/findings/memory.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

namespace plan {

// The overhead with which predictions meet the observations: a constant, and from two different batches on
// also a cost per image. Throws InputError for an observation that cannot be of this job.
Calibrated calibrate(const Job& job, Size input, const std::vector<Observation>& observations);

std::optional<CostLine> fit_cost_line(const Job& job, Schedules& schedules, const Placement& placement);

}  // namespace plan
