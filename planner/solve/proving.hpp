#pragma once

#include "solve/result.hpp"

namespace plan {

// Tries a setting on the visible GPUs. Both calls throw DeviceFault.
class Prover {
 public:
  // `progress` is told what is being done and how far it is, from 0 to 1.
  using Progress = std::function<void(const std::string&, double)>;

  Prover(Machine& machine, Progress progress) : machine_(machine), progress_(std::move(progress)) {}

  // Runs each distinct layer that has not run yet, and updates the job's overheads. True if anything was
  // learnt. With `gently`, no layer takes more than half of the free memory.
  bool measure(Job& job, Schedules& schedules, const Placement& setting, bool gently);

  // One for each of the setting's GPUs, up to the first that fails; GPUs that are alike share one.
  std::vector<Rehearsal> rehearse(const Job& job, Schedules& schedules, const Placement& setting);

 private:
  Machine& machine_;
  Progress progress_;
};

}  // namespace plan
