#pragma once

#include "solve/job.hpp"
#include "workflow/model_and_config.hpp"

namespace plan {

struct ConfigUpdate {
  ConfigChanges changes;
  Findings findings;
  // What to write, if that was asked for. Nothing, too, while a value has to be typed by hand.
  std::optional<std::string> bytes;
};

// What an answer that fits means for the user's config, or for the plan file where there is none. The
// corrected text is read back and checked. Nothing is written here.
ConfigUpdate update_config(const PlanQuestion& question, const ModelAndConfig& loaded, const Job& job,
                           const Answer& answer);

// Where it is to be written; the config's own path where that was not asked for.
const std::string& config_destination(const PlanQuestion& question);

// Throws InputError where the name of --output promises another syntax than the config's.
void require_same_syntax(const Document& config, const std::string& output);

}  // namespace plan
