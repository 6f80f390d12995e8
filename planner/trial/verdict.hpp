#pragma once

#include "trial/attempt.hpp"
#include "trial/trial.hpp"

namespace plan {

// The images that each GPU took. The batch's value may be their total, or each one's.
Placement placement_of(const Attempt& attempt);

// Throws InputError where the command's data could not fill the batch that it was given.
void require_enough_data(const Attempt& attempt);

// The answer that one attempt gives, without the facts of the search.
TrialAnswer verdict_of(const TrialJob& job, const Goal& goal, const Attempt& attempt,
                       bool runs_without_margin);

}  // namespace plan
