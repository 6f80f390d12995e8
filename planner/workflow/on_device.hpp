#pragma once

#include "device/machine.hpp"
#include "solve/job.hpp"
#include "workflow/workflow.hpp"

namespace plan {

struct SolvedOnDevice {
  Job job;            // With the overheads that were measured, and the memory that the cards really gave.
  Evidence evidence;  // With a note for each step down.
  std::vector<Rehearsal> rehearsals;
};

// Solves, measures the answer's layers on the job's visible GPUs, and solves again until nothing new is
// learnt. With `rehearses`, it then tries the answer there, and steps down if that fails. Throws DeviceFault.
SolvedOnDevice solve_on_device(Job job, const Goal& goal, const Extras& extras, bool rehearses,
                               Machine& machine, const Progress& progress);

}  // namespace plan
