#pragma once

#include "config/correct/correction.hpp"
#include "solve/job.hpp"
#include "workflow/resolve/model_and_config.hpp"

namespace plan {

struct ConfigUpdate {
  ConfigChanges changes;
  Findings findings;
  // What to write, if that was asked for. Nothing, too, while a value has to be typed by hand.
  std::optional<std::string> bytes;
};

// What is to be updated, and how.
struct UpdateTarget {
  const Trainer& trainer;
  const BoundConfig* config = nullptr;
  CorrectionRequest request;                      // Its path and its rescaling come from the question.
  std::function<void(const Correction&)> verify;  // Throws InputError.
  bool holds_inference = false;  // The batch and size in the config are also those of a test.
};

// What an answer that fits means for the user's config, or for the plan file where there is none. The
// corrected text is read back and checked. Nothing is written here.
ConfigUpdate update_config(const PlanQuestion& question, const UpdateTarget& target, const Answer& answer);
ConfigUpdate update_config(const PlanQuestion& question, const ModelAndConfig& loaded, const Job& job,
                           const Answer& answer);

// Where it is to be written; the config's own path where that was not asked for.
const std::string& config_destination(const PlanQuestion& question);

// Throws InputError where the name of --output promises another syntax than the config's.
void require_same_syntax(const Document& config, const std::string& output);

}  // namespace plan
