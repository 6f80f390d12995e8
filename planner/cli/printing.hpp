#pragma once

#include "cli/command_line.hpp"
#include "workflow/workflow.hpp"

namespace plan {

// To standard output. Throws MachineError.
void print_result(const std::string& text);
// To standard error.
void print_message(const std::string& text);

// What should be said before the work starts.
void print_preamble(const CommandLine& command_line);
void print_outcome(const Outcome& outcome, const Printing& printing);

}  // namespace plan
