#pragma once

#include "workflow/outcome.hpp"

namespace plan {

// The rows under "Assumed".
std::vector<std::pair<std::string, std::string>> assumptions(const PlanOutcome& outcome);

std::string guard_in_words(const GuardFacts& guard);

}  // namespace plan
