#pragma once

#include "trial/attempt.hpp"

namespace plan {

// Launches the same setting with a remedy that the hook applies. Nothing where the command fails with it.
using RemedyLaunch = std::function<std::optional<Attempt>(Remedy::Kind)>;

// For an attempt that is short and whose need is known. Those that make it fit come first, the cheapest of
// them first, and then the others by what they save.
std::vector<Remedy> remedies_for(const TrialJob& job, const Attempt& attempt, bool fits_without_margin,
                                 const RemedyLaunch& launch);

}  // namespace plan
