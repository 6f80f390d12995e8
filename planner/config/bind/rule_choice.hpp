#pragma once

#include "config/syntax/config.hpp"
#include "model/trainer/trainer_file.hpp"

// Which rule a config is read by.
namespace plan {

// The built-in trainer whose keys the config has; null where there is not exactly one.
const TrainerFile* recognise_trainer(const Config& config);

// `rule` with --bind laid over it. Where it binds nothing, the keys are found by their usual spellings.
// Throws InputError.
ConfigRule rule_for(const Config& config, ConfigRule rule, const std::map<std::string, std::string>& bound);

// Whether plan wrote it, for a user who named no config.
bool is_plan_file(const Config& config);
// In such a file, the section that holds the network's parameters.
inline constexpr std::string_view kParametersSection = "parameters";

// The entries that may be the batch of training, in a config whose trainer is not known.
std::vector<const Entry*> batch_candidates(const Config& config);

}  // namespace plan
