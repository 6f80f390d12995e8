#pragma once

#include "trial/attempt.hpp"

namespace plan {

// One for each of the attempt's GPUs; none where it saw no steady batch. On visible cards it is the median of
// the steps, in which each GPU waits for the others.
std::vector<StepTime> step_times_of(const Attempt& attempt);

// By estimate, for a launch on simulated cards; 0 where there is none. With `card`, each GPU is taken to be
// that.
double estimated_images_per_second(const Attempt& attempt, const Card* card = nullptr);

}  // namespace plan
