#pragma once

#include "engines/engine_source.hpp"
#include "timing/kernel_time.hpp"

namespace plan {

// One GPU's own part of a step, as if it never had to wait for another.
struct OwnTime {
  double forward_seconds = 0;  // With the loss.
  double backward_seconds = 0;
  double update_seconds = 0;
  LinkTraffic link;
  Source source = Source::estimated;
};

// How long the card took for each of the work's cuDNN operations, in seconds; 0 where it has not been timed.
std::vector<double> timed_seconds(const StepWork& work, EngineSource& engines, bool autotunes);

// It counts as measured where most of the arithmetic was timed.
OwnTime own_time(const StepWork& work, const KernelClock& clock, std::span<const double> timed = {});

// How the GPUs of one placement reach one another.
struct Link {
  int gpus = 1;
  double bytes_per_second = 1;
};
Link link_between(std::span<const CardRates> cards);

// What a GPU does side by side with the others, so that the slowest of them decides.
double parallel_seconds(const OwnTime& own, const Link& link);
// What all of them wait for: the copies of the weights and gradients, and the first GPU's optimizer.
double serial_seconds(const OwnTime& first, const Link& link);

}  // namespace plan
