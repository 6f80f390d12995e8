#pragma once

#include "answer/answer.hpp"
#include "model/trainer/trainer.hpp"
#include "trial/job.hpp"

namespace plan {

struct TrialEvidence {
  Evidence evidence;
  TrialFacts facts;
};

// Gathers the evidence for a LargestBatch, a LargestInput among the sides of `sizes`, or an Estimate, by
// launching the command. A setting that is said to fit has really run. Throws InputError, MachineError and
// Interrupted.
TrialEvidence run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes);

}  // namespace plan
