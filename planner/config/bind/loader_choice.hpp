#pragma once

#include "config/bind/bound_config.hpp"
#include "model/trainer/run_options.hpp"

namespace plan {

// A config may have one loader for validation, which training runs, and another for testing. This gives the
// rule that reads the size and batch of a test pass from this mode's loader alone, or nothing if the config
// has no second loader to leave out.
std::optional<ConfigRule> rule_for_own_loader(const BoundConfig& config, Mode mode);

}  // namespace plan
