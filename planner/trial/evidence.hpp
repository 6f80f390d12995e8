#pragma once

#include "trial/attempt.hpp"
#include "trial/trial.hpp"

namespace plan {

// The images that each GPU took. The batch's value may be their total, or each one's.
Placement placement_of(const Attempt& attempt);

Phase short_phase_of(const UsedGpu& gpu);  // In which it runs out.

// Throws InputError where the command's data could not fill the batch that it was given.
void require_enough_data(const Attempt& attempt);

// The figures and the fault of one attempt, without the facts of the search.
TrialEvidence evidence_of(const TrialJob& job, const Goal& goal, const Attempt& attempt,
                          bool runs_without_margin);

}  // namespace plan
