#pragma once

#include "answer/findings/memory.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

// Gathers the evidence on a finished placement. It uses the same replay as the searches, but none of their
// short cuts or conclusions, and every plan passes it before it is shown.
namespace plan {

struct MemoryCheck {
  std::vector<GpuAnswer> gpus;
  FirstGpuDetail first_gpu;
  std::map<int, Shortage> shortages;  // By position in the placement, for each distinct GPU and share.
  Findings findings;                  // Limits that are not memory, and the risk of autotuning.
  std::optional<std::string> layer_falling_back;  // One that loses its first engine at some budget.
};

// `where` is where the batch or the scales were stated.
MemoryCheck check_memory(const Job& job, Schedules& schedules, const Placement& placement,
                         const Location& where);

}  // namespace plan
