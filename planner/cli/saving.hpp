#pragma once

#include "cli/question.hpp"

namespace plan {

// Adds to the result what the plan means for the user's config, and writes the file if that was asked for.
// The corrected text is read back and checked first. Gives false when a value has to be typed by hand, so
// that nothing could be written.
bool apply_plan(const Brief& brief, const Options& options, const Job& job, const Request& request,
                Result& result);

// In training, a config's test scales are checked along with its batch. `as_faults` is for `plan check`.
void check_config_scales(const Brief& brief, const Options& options, const Job& job, bool as_faults,
                         Findings& findings);

}  // namespace plan
