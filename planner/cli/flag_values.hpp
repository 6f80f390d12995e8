#pragma once

#include "workflow/question.hpp"

// The values of flags that have a syntax of their own. These throw InputError.
namespace plan {

Margin parse_margin(const std::string& text);
Observation parse_observation(const std::string& text);
std::vector<int64_t> parse_chunks(const std::string& text);
std::vector<double> parse_scales(const std::string& text);
std::vector<int> parse_devices(const std::string& text);
void add_assignment(const std::string& flag, const std::string& text,
                    Assignments& assignments);  // NAME=VALUE

}  // namespace plan
