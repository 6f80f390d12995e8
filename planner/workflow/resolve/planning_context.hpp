#pragma once

#include "device/machine.hpp"
#include "workflow/resolve/goal_choice.hpp"

namespace plan {

// One question's job and goal, for one set of GPUs.
struct PreparedJob {
  Job job;
  Goal goal;
  std::string framework_reason;
  Findings notes;
};

// All that a question to plan opens and keeps open: its files, the model and config, the GPUs and their
// cuDNN.
class PlanningContext {
 public:
  // Reads the model and the config. Throws InputError.
  PlanningContext(const PlanQuestion& asked, const Presenters& shown);
  PlanningContext(const PlanningContext&) = delete;
  PlanningContext& operator=(const PlanningContext&) = delete;

  // The framework is one that also suits the GPUs of `compared_with`.
  PreparedJob prepare(std::vector<Gpu> gpus, std::vector<Gpu> compared_with = {});
  // Sets the job's overhead from what the user observed. It asks cuDNN, so the GPUs are attached first.
  void calibrate_to_observations(PreparedJob& prepared) const;
  // Where the answer's figures did not come from the cuDNN that the user would expect.
  Findings cudnn_findings(const Job& job, const Answer& answer);

  const PlanQuestion& question;
  const Presenters& presenters;
  RunFiles files;
  PythonEnvironment python;
  std::optional<GuardFacts> guard_of_import;
  const ModelAndConfig loaded;
  Machine machine;

 private:
  const GoalOutline outline_;
  const Findings doubts_;
  Cache earlier_searches_;
};

}  // namespace plan
