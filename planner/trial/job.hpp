#pragma once

#include "answer/budget.hpp"
#include "engines/cudnn_builds.hpp"
#include "os/process.hpp"
#include "trial/facts.hpp"

namespace plan {

// A command, and everything that decides whether a setting of it fits.
struct TrialJob {
  Strings command;        // With its placeholders.
  std::vector<Gpu> gpus;  // They are simulated unless they are visible.
  std::optional<Mode> mode;
  Allowance allowance;
  int64_t epoch_batches = 0;
  Seconds time_limit{};  // For each launch.
  bool allows_network = false;
  bool wants_advice = true;
  bool size_is_one_side = true;  // Otherwise {size} stands for all of them, as in 64x96x96.

  std::string config_path;
  // What the command is to find at that path. Throws InputError.
  std::function<std::string(const Setting&)> config_bytes;

  CudnnBuilds* spare_cudnns = nullptr;
  bool insists_on_spare_cudnn = false;
  std::function<void(const std::string&)> on_progress;

  bool is_visible() const { return gpus[0].ordinal.has_value(); }
};

}  // namespace plan
