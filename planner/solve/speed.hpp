#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

namespace plan {

// Whether speed decides which GPUs the goal's search takes.
bool goes_by_speed(const Job& job, const Goal& goal);

// Times the evidence's placement and its test scales, and says where another split would be much faster.
void add_times(const Job& job, Schedules& schedules, Evidence& evidence);

}  // namespace plan
