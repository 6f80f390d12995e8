#pragma once

#include "answer/finding.hpp"
#include "answer/goal.hpp"
#include "solve/job.hpp"

namespace plan {

// The faults that need no memory model. Where the job has no GPUs, their number is not checked.
Findings check_claims(const Job& job, const Claims& claims);

Size nearest_legal_input(const Workload& workload, Size input);

}  // namespace plan
