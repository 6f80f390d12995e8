#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

// Judges a finished placement. It uses the same replay as the searches, but none of their short cuts or
// verdicts, and every plan passes it before it is shown.
namespace plan {

// A GPU that does not pass at every budget.
struct Shortage {
  int position = 0;  // In the placement.
  bool only_in_margin = false;
  bool only_in_validation = false;
  Phase phase = Phase::setup;
  std::string layer;
  bool in_autotuning = false;
};

struct MemoryCheck {
  std::vector<GpuAnswer> gpus;
  FirstGpuDetail first_gpu;
  std::vector<Shortage> shortages;                // One for each distinct GPU and share.
  Findings findings;                              // Limits that are not memory, and the risk of autotuning.
  std::optional<std::string> layer_falling_back;  // One that loses its first engine at some budget.
};

// `where` is where the batch or the scales were stated.
MemoryCheck check_memory(const Job& job, Schedules& schedules, const Placement& placement,
                         const Location& where);

}  // namespace plan
