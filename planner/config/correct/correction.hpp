#pragma once

#include "config/correct/rescaling.hpp"
#include "config/syntax/change.hpp"

namespace plan {

// What is to be written beside the planned values.
struct CorrectionRequest {
  std::string path;  // Where it is to be saved.
  bool is_to_be_written = false;
  std::optional<BatchChange> rescale;
  bool input_is_given = false;
  // Settings that flags have given another value than the config's, in plan's spelling.
  std::map<std::string, std::string> overridden;
  // The plan says nothing about these. The GPUs go with the batch.
  bool leaves_batch = false;
  bool leaves_input = false;
};

struct Correction {
  Document document;  // The corrected file, read back from its new text.
  std::vector<Change> changes;
  std::string diff;
  // What has to be typed, since it cannot be edited. Until there is none, the document is not whole.
  Findings by_hand;
  Strings written_overrides;
};

// The config with the plan in it. One that inherits gets a child, unless it is saved over itself.
Correction correct(const BoundConfig& config, const Trainer& trainer, const Planned& planned,
                   const CorrectionRequest& request);

// Whether the corrected config, or the flags where `config` is null, will say which GPUs to use.
bool lists_gpus(const Trainer& trainer, const BoundConfig* config);

}  // namespace plan
