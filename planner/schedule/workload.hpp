#pragma once

#include "model/description.hpp"
#include "schedule/framework.hpp"

namespace plan {

// What is run, and how, on whatever GPUs.
struct Workload {
  Model model;
  Framework framework;
  Mode mode = Mode::train;
  RunOptions options = model.trainer.usual_options(mode);

  const Training& training() const { return model.trainer.training; }
  const Testing& testing() const { return model.trainer.testing; }
  // The form of the checkpoints that `options` asks for.
  bool checkpoints_reentrantly() const {
    return training().checkpointing.reentrant || !framework.behaviours.checkpoints_without_reentry;
  }
};

// One GPU's part in a run.
struct GpuShare {
  int64_t chunk = 1;
  int64_t total = 1;  // Over all GPUs.
  int gpus = 1;
  bool first = true;
  std::vector<Size> inputs;   // One for training; one for each test scale, run in turn.
  std::optional<Size> image;  // Set when test scales are summed at the image's own size.

  auto operator<=>(const GpuShare&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

}  // namespace plan
