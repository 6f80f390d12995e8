#pragma once

#include "answer/finding.hpp"

// What the GPUs' speeds mean for a split. None of it bears on the verdict.
namespace plan {

// Another choice would train at least a tenth more images a second.
struct SlowSplit {
  static constexpr double kLeastGain = 1.1;

  Strings cards;  // Of that choice, one for each GPU.
  std::vector<int64_t> chunks;
  double images_per_second = 0;
  double images_per_second_now = 0;
  bool keeps_batch = false;
  bool batch_is_given = false;
  bool is_from_a_search = true;  // Otherwise the run was stated whole.
  static Bearing bearing() { return Bearing::risk("slow-split"); }
};

}  // namespace plan
