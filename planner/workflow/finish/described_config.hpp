#pragma once

#include "workflow/finish/config_update.hpp"
#include "workflow/resolve/planning_context.hpp"

namespace plan {

// What an answer that fits as judged means for the config of a described job, or for the plan file where
// there is none. The result passes `plan check` on `gpus` with no flag for the job, or has a manual edit for
// what is left. While there is a doubt it is empty. Throws InputError.
ConfigUpdate update_described_config(PlanningContext& context, const Job& job, const std::vector<Gpu>& gpus,
                                     const Answer& answer);

}  // namespace plan
