#pragma once

#include "model/trainer/trainer.hpp"
#include "os/python.hpp"
#include "workflow/outcome.hpp"

namespace plan {

struct FrameworkChoice {
  Framework framework;
  FrameworkReason reason;
};

// Throws InputError where the framework has no such option at all.
FrameworkChoice choose_framework(const PlanQuestion& question, const Trainer& trainer,
                                 const RunOptions& options, const std::vector<Gpu>& gpus,
                                 PythonEnvironment& python);

// A framework without bfloat16 trains in fp32, so that is what is planned for it.
RunOptions as_run_by(const Framework& framework, RunOptions options);

// What of the options and the GPUs this framework cannot use.
Findings framework_findings(const FrameworkChoice& choice, const RunOptions& wanted,
                            const std::vector<Gpu>& gpus, PythonEnvironment& python);

}  // namespace plan
