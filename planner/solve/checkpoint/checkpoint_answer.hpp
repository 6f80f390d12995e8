#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"

namespace plan {

// What the job recomputes, and the lines that make the user's code do so.
CheckpointAnswer checkpoint_answer(const Job& job, const Placement& placement);

// What recomputing costs, as in "31% of the forward pass runs twice". Empty where nothing is recomputed.
std::string checkpoint_cost(const CheckpointAnswer& checkpoint);
std::optional<Finding> checkpoint_finding(const CheckpointAnswer& checkpoint);

// The blocks that the names and patterns under `--checkpoint` come to. Throws InputError for one that no
// block has, or whose blocks cannot be recomputed.
Strings named_blocks(const Workload& workload);

}  // namespace plan
