#pragma once

#include "workflow/workflow.hpp"

namespace plan {

// Solve, estimate, check and measure. Gives a PlanOutcome, or a Survey where there is no GPU to plan for.
Outcome respond_with_plan(const PlanQuestion& asked, const Presenters& presenters);

}  // namespace plan
