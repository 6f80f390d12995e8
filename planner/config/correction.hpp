#pragma once

#include "config/bound_config.hpp"

namespace plan {

struct Correction {
  Document document;  // The corrected file, read back from its new text.
  std::vector<Change> changes;
  std::string diff;
  Findings
      by_hand;  // What has to be typed, since it cannot be edited. Nothing may be written while there is any.
};

// The config with the result's setting in it. `rescale` is the factor for the learning rate, whose inverse
// stretches the schedule. A config that inherits gets a child, unless `path` is the config itself.
Correction correct(const BoundConfig& settings, const Result& result, const std::string& path,
                   std::optional<double> rescale);

// The flags to paste, for a trainer without a config file.
std::string flags_for(const Result& result);

// The plan as a small YAML config of its own.
std::string plan_as_yaml(const Result& result);

// Says that a changed batch changes training, with the linear rule's figures. `settings` may be null.
Finding batch_change_note(const BoundConfig* settings, const Result& result, int64_t old_batch, double factor,
                          bool written);

}  // namespace plan
