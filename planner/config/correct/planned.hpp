#pragma once

#include "answer/answer.hpp"

namespace plan {

// What a config is to say: an answer, or a setting that is about to be launched.
struct Planned {
  RunSituation run;
  Placement placement;
  std::vector<int64_t> gpu_numbers;  // As the trainer counts them.
  bool gpus_are_visible = false;
  bool gpus_are_rearranged = false;
  bool input_is_sought = false;
  std::optional<std::vector<double>> scales;  // With these, nothing else is to be written.
  Strings checkpointed_blocks;
};

Planned planned_by(const Answer& answer);

}  // namespace plan
