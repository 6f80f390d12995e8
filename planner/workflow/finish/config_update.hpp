#pragma once

#include "config/correct/correction.hpp"
#include "config/correct/plan_file.hpp"
#include "workflow/outcome.hpp"

namespace plan {

struct ConfigUpdate {
  ConfigChanges changes;
  std::optional<Document> document;  // Nothing while a value has to be typed by hand.

  std::optional<std::string> bytes() const {
    return document ? std::optional(encode_text(document->text)) : std::nullopt;
  }
};

void require_place_for_batch(const BoundConfig& config);  // Throws InputError.

// The user's config with the planned values in it, read back from its new text. The request's path and
// rescaling come from the question. Nothing is written here. Throws InputError.
ConfigUpdate correct_config(const PlanQuestion& question, const Trainer& trainer, const BoundConfig& config,
                            const Planned& planned, CorrectionRequest request);

// For a user who names no config: the flags to paste, and the plan file if one is asked for.
ConfigUpdate plan_file_update(const PlanQuestion& question, const Trainer& trainer, const Answer& answer);

}  // namespace plan
