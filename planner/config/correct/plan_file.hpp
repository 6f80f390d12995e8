#pragma once

#include "answer/answer.hpp"
#include "config/syntax/document.hpp"

// A plan as a small config of its own, for a user who names none.
namespace plan {

// What flags have said about the job, in plan's spelling.
struct GivenSettings {
  std::map<std::string, std::string> options;
  std::map<std::string, std::string> parameters;
};

// `syntax` is YAML or JSON. Both have the same keys.
std::string plan_file_text(const Answer& answer, const GivenSettings& given, Syntax syntax);

}  // namespace plan
