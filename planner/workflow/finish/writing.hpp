#pragma once

#include "workflow/finish/config_update.hpp"
#include "workflow/workflow.hpp"

// The end of any question that plans: what it writes, and what that does to its outcome.
namespace plan {

// The files that the question itself names. Those that they lead to are added as they are read.
RunFiles files_named_by(const PlanQuestion& question);

// An update that has to be finished by hand is bad input, if it was to be written.
void take_update(const PlanQuestion& question, const ConfigUpdate& update, PlanOutcome& outcome);

// `config_bytes` is what --output or --in-place gets, if anything.
void write_files(const PlanQuestion& question, const RunFiles& files, const Presenters& presenters,
                 const std::optional<std::string>& config_bytes, PlanOutcome& outcome);

}  // namespace plan
