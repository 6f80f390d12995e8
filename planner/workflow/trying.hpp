#pragma once

#include "workflow/workflow.hpp"

namespace plan {

Outcome respond_with_trial(const TryQuestion& question, const Presenters& presenters);

}  // namespace plan
