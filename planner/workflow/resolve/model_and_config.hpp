#pragma once

#include "config/bind/unread_settings.hpp"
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

// Whether the config has test scales and nothing of training, or is a script that only tests at them.
bool runs_its_scales(const BoundConfig& config);

// `config` may be null.
Mode mode_asked_for(const SizeQuestion& sizes, const BoundConfig* config);

// Throws InputError.
ModelAndConfig lay_question_over(ChosenNetwork chosen, const PlanQuestion& question);

// How much of the config a plan in this mode takes in.
Reading reading_of(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode);

// What a plan in this mode had to assume, or leave unread.
Findings reading_findings(const PlanQuestion& question, const ModelAndConfig& loaded, Mode mode);

}  // namespace plan
