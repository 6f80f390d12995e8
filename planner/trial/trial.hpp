#pragma once

#include "answer/answer.hpp"
#include "model/trainer/trainer.hpp"
#include "trial/job.hpp"

namespace plan {

struct TrialAnswer {
  Answer answer;
  TrialFacts facts;
};

// Answers a LargestBatch, a LargestInput among the sides of `sizes`, or an Estimate, by launching the
// command. A setting that is said to fit has really run. Throws InputError, MachineError and Interrupted.
TrialAnswer run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes);

}  // namespace plan
