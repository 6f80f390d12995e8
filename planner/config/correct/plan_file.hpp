#pragma once

#include "answer/answer.hpp"
#include "config/syntax/config.hpp"

// A plan as a small config of its own, for a user who names none.
namespace plan {

// `syntax` is YAML or JSON. Both have the same keys.
std::string plan_file_text(const Answer& answer, Syntax syntax);

bool is_plan_file(const Config& config);

}  // namespace plan
