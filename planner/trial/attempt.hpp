#pragma once

#include "trial/card_use.hpp"
#include "trial/job.hpp"

namespace plan {

struct UsedGpu {
  Gpu gpu;
  Budget budget;
  CardUse use;
  bool is_short = false;
};

// One setting that was launched, and how it went.
struct Attempt {
  Setting setting;
  // That of the process that ran short, or else of the one that did the work. Its ledgers are in `gpus`.
  HookReport lead;
  std::vector<UsedGpu> gpus;

  const UsedGpu* short_gpu() const;  // Null where it fits.
  bool fits() const { return short_gpu() == nullptr; }
  bool trains() const { return lead.backward_passes > 0; }
  int64_t images_in_step() const { return lead.images * lead.processes; }
};

// A run that ends before its first backward pass shows only by its optimizer that it was going to train.
Mode intended_mode(const TrialJob& job, const HookReport& report);

// A setting fits when it ran with the margin held back, and its requests also pass at the larger budgets of
// the margin. Throws InputError where the launch shows nothing about the job.
Attempt judge(const TrialJob& job, const Setting& setting, std::vector<HookReport> reports,
              bool keeps_margin);

}  // namespace plan
