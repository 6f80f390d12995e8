#pragma once

#include "config/syntax/document.hpp"
#include "workflow/run_files.hpp"

namespace plan {

// The files that the question itself names. Those that they lead to are added as they are read.
RunFiles files_named_by(const PlanQuestion& question);

// Where the config is to be written; its own path where that was not asked for.
const std::string& config_destination(const PlanQuestion& question);

// Throws InputError where the name of --output promises another syntax than the config's.
void require_same_syntax(const Document& config, const std::string& output);

}  // namespace plan
