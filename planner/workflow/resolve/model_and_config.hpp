#pragma once

#include "workflow/resolve/config_reading.hpp"
#include "workflow/resolve/network_choice.hpp"

namespace plan {

// What is being planned, whatever the GPUs: the description with the config and the flags laid over it. A
// flag beats the config, which beats the description.
struct ModelAndConfig : ChosenNetwork {
  RunChoices from_config;
  RunChoices from_flags;

  const BoundConfig* config_or_null() const { return config ? &*config : nullptr; }
  RunOptions options(Mode mode) const;
};

// Adds every file that it reads to the importer's files. Throws InputError and OtherNetwork.
ModelAndConfig load_model_and_config(const PlanQuestion& question, const Importer& importer);

// What a plan in this mode had to assume, or leave unread.
Findings doubts_about(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode);

}  // namespace plan
