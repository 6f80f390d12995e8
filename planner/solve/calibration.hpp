#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

namespace plan {

struct Calibration {
  Overhead overhead;
  Finding finding;  // Says what was fitted.
};

// The overhead with which predictions meet the observations: a constant, and from two different batches on
// also a cost per image. Throws InputError for an observation that cannot be of this job.
Calibration calibrate(const Job& job, Size input, const std::vector<Observation>& observations);

std::optional<CostLine> fit_cost_line(const Job& job, Schedules& schedules, const Placement& placement);

}  // namespace plan
