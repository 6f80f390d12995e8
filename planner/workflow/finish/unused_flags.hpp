#pragma once

#include "answer/answer.hpp"
#include "model/trainer/trainer.hpp"
#include "workflow/question.hpp"

namespace plan {

// A warning for each flag that had no effect on this answer, with the reason. `tests_config_scales` is
// whether a config's test scales were checked beside a training run, which uses the flags for testing.
Findings unused_flags(const PlanQuestion& question, const Trainer& trainer, const Evidence& evidence,
                      bool tests_config_scales);

// Those that only have an effect when there is a GPU to plan for.
Findings flags_unused_without_gpu(const PlanQuestion& question);

Findings flags_unused_in_comparison(const PlanQuestion& question);

}  // namespace plan
