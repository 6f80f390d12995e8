#pragma once

#include "workflow/run_files.hpp"
#include "workflow/workflow.hpp"

namespace plan {

// Writes the page, and `bytes` to where --output or --in-place says, and notes the files in the outcome.
// Unless they are a profile, `bytes` are written only for an answer that fits.
void write_files(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                 const std::optional<std::string>& bytes, PlanOutcome& outcome);

void write_page(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                Comparison& comparison);

}  // namespace plan
