#pragma once

#include "workflow/outcome.hpp"

// How times and rates are said. All of them are rough, so none has more than two significant figures.
namespace plan {

std::string roughly(double number);  // "0.047", "12", "1,300"

// A sentence on the whole job; empty where it was not timed or does not run.
std::string about_speed(const PlanOutcome& outcome);
// Where the times come from, and what they leave out.
std::string speed_premise(const PlanOutcome& outcome);
// To follow "Speed: "; empty where that is not known.
std::string speed_in_words(const Remedy::Speed& speed);

}  // namespace plan
