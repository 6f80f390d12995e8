#pragma once

#include "solve/result.hpp"

namespace plan {

// What nvidia-smi showed on the first GPU at a total batch.
struct Observation {
  int64_t batch = 0;
  Bytes bytes = 0;
};

// Sets the job's overhead so that predictions meet the observations: a constant, and from two different
// batches on also a cost per image. Gives a finding that says what was fitted.
Finding calibrate(Job& job, Size input, const std::vector<Observation>& observations);

std::optional<CostLine> fit_cost_line(const Job& job, Schedules& schedules, const Placement& setting);

}  // namespace plan
