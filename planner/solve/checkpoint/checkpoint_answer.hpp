#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"

namespace plan {

// What the job recomputes, and the lines that make the user's code do so.
CheckpointAnswer checkpoint_answer(const Job& job, const Placement& placement);

// The blocks that the names and patterns under `--checkpoint` come to. Throws InputError for one that no
// block has, or whose blocks cannot be recomputed.
Strings named_blocks(const Workload& workload);

}  // namespace plan
