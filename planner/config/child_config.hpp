#pragma once

#include "config/config.hpp"

namespace plan {

// Dotted keys and their values as Python source.
using Overrides = std::vector<std::pair<std::string, std::string>>;

// Assignments that set these keys in a config that inherits from `parent`. A variable has already been baked
// into the parent's other values, so each value that uses a changed one is stated again, with the variables
// it needs.
std::string child_assignments(const Config& parent, const Overrides& overrides);

// The `_base_` line for a child saved at `child_path`.
std::string base_line(const std::string& parent_path, const std::string& child_path);

}  // namespace plan
