#pragma once

#include "cli/options.hpp"
#include "report/report.hpp"

namespace plan {

enum ExitStatus { kDone = 0, kDoesNotFit = 1, kBadInput = 2, kMachineFailed = 3 };

// These throw InputError and MachineError.
ExitStatus run_command(const Options& options);
ExitStatus run_planning(const Options& options);  // plan, estimate, check and measure.

TextStyle text_style(const Options& options);
void print_result(const std::string& text);
void print_message(const std::string& text);  // To standard error.

}  // namespace plan
