#pragma once

#include "answer/finding.hpp"

// What the GPUs' speeds mean for a split. None of it bears on the verdict.
namespace plan {

// Another choice would train at least a tenth more images a second.
struct SlowSplit {
  static constexpr double kLeastGain = 1.1;

  Strings cards;  // Of that choice, one for each GPU.
  bool takes_all_gpus = false;
  double images_per_second = 0;
  double images_per_second_now = 0;
  std::optional<int64_t> kept_batch;  // Set where that choice has the batch that was given.
  bool batch_is_given = false;
  bool is_from_a_search = true;  // Otherwise the run was stated whole.
  static Bearing bearing() { return Bearing::risk("slow-split"); }
};

}  // namespace plan
