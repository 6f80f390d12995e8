#pragma once

#include "trial/card_use.hpp"
#include "trial/job.hpp"

namespace plan {

// How one launch goes, beside its setting.
struct LaunchOptions {
  bool keeps_margin = true;
  bool awaits_validation = true;
  bool uses_nccl = false;
  int64_t epoch_batches = 0;
};

// `room_bytes` is what the command's process found that the card had for its allocator, once that is known.
Budget trial_budget(const TrialJob& job, const Gpu& gpu, bool uses_nccl,
                    std::optional<Bytes> room_bytes = std::nullopt);

struct UsedGpu {
  Gpu gpu;
  Budget budget;
  CardUse use;
  bool is_short = false;

  // Where memory piles up, `use` is that of whole passes.
  Findings piles;
  Bytes whole_pass_bytes = 0;  // The least capacity with which they get through, where this GPU is short.
};

// One setting that was launched, and how it went.
struct Attempt {
  Setting setting;
  // That of the process that ran short, or else of the one that did the work. Its ledgers are in `gpus`.
  HookReport lead;
  std::vector<UsedGpu> gpus;
  Strings refused_places;  // Of the network.

  const UsedGpu* short_gpu() const;  // Null where it fits.
  bool fits() const { return short_gpu() == nullptr; }
  bool is_short_by_a_pile() const { return !fits() && !short_gpu()->piles.empty(); }
  bool trains() const { return lead.backward_passes > 0; }
  int64_t images_in_step() const { return lead.images * lead.processes; }
};

// A run that ends before its first backward pass shows only by its optimizer that it was going to train.
Mode intended_mode(const TrialJob& job, const HookReport& report);

// A setting fits when it ran with the margin held back, and its requests also pass at the larger budgets of
// the margin. Throws InputError where the launch shows nothing about the job.
Attempt attempt_from(const TrialJob& job, const Setting& setting, std::vector<HookReport> reports,
                     const LaunchOptions& options);

}  // namespace plan
