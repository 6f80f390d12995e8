#pragma once

#include <memory>

#include "trial/card_use.hpp"
#include "trial/job.hpp"
#include "trial/requests.hpp"

namespace plan {

// How far the hook goes to reach validation soon.
enum class Pace {
  natural,
  shortened,  // It ends each pass over a loader early.
  hurried,    // It also brings forward what is due by a count or by the clock.
};
PLAN_ENUM_NAMES(Pace, "natural", "shortened", "hurried")

// How one launch goes, beside its setting.
struct LaunchOptions {
  bool keeps_margin = true;
  bool awaits_validation = true;
  bool uses_nccl = false;
  bool lifts_limit = false;  // The simulated card hands out more than it has, and a replay judges the run.
  int64_t epoch_batches = 0;
  Pace pace = Pace::hurried;
  std::optional<Remedy::Kind> remedy;  // For the hook to apply.
};

// A ledger says what the command's process found that the card had for it, and how it limits itself.
Budget trial_budget(const TrialJob& job, const Gpu& gpu, bool uses_nccl, const CardLedger* ledger = nullptr);

struct UsedGpu {
  Gpu gpu;
  Budget budget;
  CardUse use;
  bool is_short = false;

  // Where memory piles up, `use` is that of whole passes.
  Findings piles;
  // The least with which it passes, where this GPU is short and the launch ran through.
  Bytes needed_capacity_bytes = 0;
  std::shared_ptr<const Requests> requests;
};

// One setting that was launched, and how it went.
struct Attempt {
  Setting setting;
  // That of the process that ran short, or else of the one that did the work. Its ledgers are in `gpus`.
  HookReport lead;
  std::vector<UsedGpu> gpus;
  Strings refused_places;  // Of the network.
  struct Failure {
    Phase phase = Phase::setup;
    std::string layer;
  };
  std::optional<Failure> ran_out;  // Of this launch, or of an earlier one with the same setting.

  bool uses_half_precision() const;
  const UsedGpu* short_gpu() const;  // Null where it fits.
  bool fits() const { return short_gpu() == nullptr; }
  bool is_short_by_a_pile() const { return !fits() && !short_gpu()->piles.empty(); }
  bool has_run_through() const { return !lead.is_short_of_room(); }
  bool validates_at_own_batch() const { return lead.images_in_test >= lead.images; }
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
