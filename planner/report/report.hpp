#pragma once

#include "workflow/outcome.hpp"

namespace plan {

struct TextStyle {
  bool colour = false;
  bool terminal = false;  // Bars are drawn with blocks rather than '#'.
  bool all_layers = false;
};

// The text fits 80 columns. Warnings and errors are left out of it.
std::string text_report(const Outcome& outcome, const TextStyle& style);
std::string json_report(const Outcome& outcome);
// One page that needs no other file.
std::string html_report(const PlanOutcome& outcome);
std::string html_comparison(const Comparison& comparison);

// The outcome's errors and warnings, for standard error.
std::string text_messages(const Outcome& outcome);
std::string text_warning(const std::string& message);
std::string text_error(const std::string& message);

}  // namespace plan
