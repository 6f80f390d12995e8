#pragma once

#include "device/machine.hpp"
#include "workflow/resolve/goal_choice.hpp"

namespace plan {

// One question's job and goal, for one set of GPUs.
struct PreparedJob {
  Job job;
  Goal goal;
  FrameworkReason framework_reason;
  Findings findings;  // Of reading the question, the config and the environment.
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
  PreparedJob prepare(const std::vector<Gpu>& gpus, const std::vector<Gpu>& compared_with = {});
  // The same for another question on this machine, as when a corrected config is checked.
  PreparedJob prepare_other(const PlanQuestion& other, const ModelAndConfig& its, std::vector<Gpu> gpus,
                            std::vector<Gpu> compared_with = {});
  // Sets the job's overhead from what the user observed. It asks cuDNN, so the GPUs are attached first.
  void calibrate_to_observations(PreparedJob& prepared) const;
  // Where these figures did not come from the cuDNN that the user would expect.
  Findings cudnn_findings(const Job& job, const std::vector<GpuAnswer>& gpus);

  const PlanQuestion& question;
  const Presenters& presenters;
  RunFiles files;
  PythonEnvironment python;
  std::optional<GuardFacts> guard_of_import;
  const ModelAndConfig loaded;
  Machine machine;

 private:
  const GoalOutline outline_;
  std::map<std::string, Cache> earlier_searches_;  // By model.
};

}  // namespace plan
