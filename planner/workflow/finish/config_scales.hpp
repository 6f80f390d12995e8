#pragma once

#include "solve/job.hpp"
#include "workflow/resolve/model_and_config.hpp"

namespace plan {

struct ConfigScalesCheck {
  bool was_run = false;  // On a GPU, so that the flags for testing had an effect.
  Findings findings;
};

// In training, a config's test scales are checked along with its batch. What is wrong with them is a fault
// for `plan check`, and otherwise a risk.
ConfigScalesCheck check_config_scales(const PlanQuestion& question, const ModelAndConfig& loaded,
                                      const Job& training);

}  // namespace plan
