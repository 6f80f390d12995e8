#pragma once

#include "schedule/schedule.hpp"

namespace plan {

// Rewrites a schedule for the frameworks that never give a buffer back: MXNet, which plans all buffers before
// it runs, and Torch7, whose modules each keep theirs. The schedule's totals are brought up to date.
void make_memory_static(Schedule& schedule, const Workload& workload);

}  // namespace plan
