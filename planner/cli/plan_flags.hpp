#pragma once

#include "cli/command_line.hpp"
#include "cli/flags.hpp"

namespace plan {

// The flags of solve, estimate, check or measure, whichever `question` is for.
void add_plan_flags(CLI::App& command, PlanQuestion& question, Printing& printing);

void add_try_flags(CLI::App& command, TryQuestion& question, Printing& printing);

// Throws InputError for what is missing from a question whose flags have all been read.
void require_complete(const PlanQuestion& question, const Printing& printing);
void require_complete(const TryQuestion& question, const Printing& printing);

}  // namespace plan
