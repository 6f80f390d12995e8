#pragma once

#include "answer/goal.hpp"
#include "solve/job.hpp"

namespace plan {

// The job with `--checkpoint auto` replaced by the blocks that meet the goal with the least arithmetic.
//
// A stated batch is to fit. A search for the batch aims for the usual one; without one, or short of it, for
// the most that any choice allows, as a search for the size does. Where nothing helps, the blocks are those
// that leave the least memory missing.
Job with_chosen_checkpoints(const Job& job, const Goal& goal);

}  // namespace plan
