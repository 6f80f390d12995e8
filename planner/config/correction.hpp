#pragma once

#include "config/change.hpp"
#include "config/rescaling.hpp"

namespace plan {

struct Correction {
  Document document;  // The corrected file, read back from its new text.
  std::vector<Change> changes;
  std::string diff;
  // What has to be typed, since it cannot be edited. Nothing may be written while there is any.
  Findings by_hand;
};

// The config with the answer in it, to be saved at `path`; with `rescale`, also with the linear rule applied.
// A config that inherits gets a child, unless `path` is the config itself.
Correction correct(const BoundConfig& config, const Trainer& trainer, const Answer& answer,
                   const std::string& path, const std::optional<BatchChange>& rescale);

// Whether the corrected config, or the flags where `config` is null, will say which GPUs to use.
bool lists_gpus(const Trainer& trainer, const BoundConfig* config);

// The flags to paste, for a trainer without a config file.
std::string flags_for(const Trainer& trainer, const Answer& answer);

}  // namespace plan
