#pragma once

#include "answer/findings/writing.hpp"
#include "config/correct/planned.hpp"
#include "workflow/resolve/model_and_config.hpp"

namespace plan {

FlagNotInConfig parameter_left(const std::string& name, const std::string& value);  // With any secret masked.

// A manual edit for each flag that changed the job and that the corrected config does not say.
// `still_overridden` has the bound settings for which it has another value.
Findings flags_left(const PlanQuestion& question, const ModelAndConfig& loaded, const BoundConfig& corrected,
                    const Assignments& still_overridden, const Planned& planned);

}  // namespace plan
