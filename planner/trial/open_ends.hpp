#pragma once

#include "trial/attempt.hpp"

namespace plan {

// The doubts and risks that a few steps leave about the whole run. `others` are the other settings that were
// launched, which show whether the command takes its values.
Findings open_ends_of(const TrialJob& job, const Attempt& attempt, const std::vector<TriedSetting>& others);

// Whether the network seemed to get another batch or size than the command was given.
bool seems_to_differ(const Attempt& attempt);

}  // namespace plan
