#pragma once

#include "answer/answer.hpp"
#include "solve/remembered.hpp"
#include "timing/step_time.hpp"

namespace plan {

// Answers "how long does a step take?" for a job, once for each distinct share and model of card.
//
// Only the layers of an answer have been timed on a card, so whatever compares placements goes by estimates.
class StepTimer {
 public:
  explicit StepTimer(const Job& timed);

  Link link_of(const Placement& team) const;
  // Of the GPU at one position of a team, whose own chunks are not read.
  const OwnTime& estimate(const Placement& team, int position, int64_t chunk, int64_t total);
  double estimated_seconds(const Placement& placement);
  double estimated_images_per_second(const Placement& placement) {
    return to_double(placement.total()) / estimated_seconds(placement);
  }

  // One for each GPU, with the layers' own times where a card has given them.
  std::vector<StepTime> step_times(const Placement& placement);

  const Job& job;

 private:
  OwnTime work_out(int gpu, const GpuShare& share, bool takes_timings) const;

  Remembered remembered_;
  std::vector<CardRates> rates_;  // By GPU.
  std::map<std::pair<std::string, GpuShare>, OwnTime> estimates_;
};

}  // namespace plan
