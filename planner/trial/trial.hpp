#pragma once

#include "answer/answer.hpp"
#include "trial/searching.hpp"

namespace plan {

struct TrialEvidence {
  Evidence evidence;
  TrialFacts facts;
};

// What trials of one command and one goal hand on, from card to card, so that it is not launched for again.
struct TrialLessons {
  std::optional<LaunchOptions> options;
  SearchLessons search;
};

// Gathers the evidence for a LargestBatch, a LargestInput among the sides of `sizes`, or an Estimate, by
// launching the command. A setting that is said to fit has really run. Throws InputError, MachineError and
// Interrupted.
TrialEvidence run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes, TrialLessons& lessons);

}  // namespace plan
