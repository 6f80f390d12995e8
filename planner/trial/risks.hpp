#pragma once

#include "trial/attempt.hpp"

namespace plan {

// What a few steps that fit leave open about the whole run.
Findings risks_of(const TrialJob& job, const Attempt& attempt);

}  // namespace plan
