#include "trial/attempts.hpp"

#include <utility>

#include "trial/evidence.hpp"

namespace plan {
namespace {

// Above the usual lengths of a queue of batches, and the usual steps between two moves to the CPU.
constexpr int64_t kBatchesToConfirmPile = 64;

bool has_missed_validation(const Attempt& attempt) {
  return attempt.fits() && !attempt.lead.has_validated && attempt.lead.unreached_validation;
}

}  // namespace

Attempts::Attempts(const TrialJob& job, const std::optional<LaunchOptions>& settled)
    : job_(job),
      launcher_(job),
      options_(settled.value_or(
          LaunchOptions{.uses_nccl = job.gpus.size() > 1, .epoch_batches = job.epoch_batches})) {}

Attempt Attempts::launch_with(const Setting& setting, const LaunchOptions& options) {
  Attempt attempt = attempt_from(job_, setting, launcher_.launch(setting, options), options);
  attempt.refused_places = launcher_.refused_places();
  job_.on_progress(attempt.fits() || (options.lifts_limit && attempt.has_run_through())
                       ? strf("  It ran, with tensors of up to {}.",
                              format_bytes(attempt.gpus[0].use.memory.peak_tensor_bytes))
                       : "  It does not fit.");
  return attempt;
}

// A script may not bear having its work brought forward, or a pass that ends before its length.
Attempt Attempts::launch_at_bearable_pace(const Setting& setting) {
  try {
    return launch_with(setting, options_);
  } catch (const CommandFailure&) {
    const std::optional<Pace> slower = launcher_.pace_without_interference();
    if (!slower || !tried_.empty()) throw;
    job_.on_progress("  It failed, perhaps because plan had hurried it.");
    options_.pace = *slower;
    Attempt attempt = launch_at_bearable_pace(setting);
    if (has_missed_validation(attempt)) throw;  // It may well be the validation itself that fails.
    return attempt;
  }
}

// Takes what `changed` shows, now and in later launches, if it bears out the reason for the change.
void Attempts::reconsider(Attempt& attempt, const LaunchOptions& changed,
                          bool (*is_borne_out)(const Attempt&)) {
  Attempt again = launch_with(attempt.setting, changed);
  if (!is_borne_out(again)) return;
  attempt = std::move(again);
  options_ = changed;
}

Attempt Attempts::try_setting(const Setting& setting) {
  Attempt attempt = launch_at_bearable_pace(setting);
  if (options_.uses_nccl && attempt.gpus.size() == 1 && tried_.empty()) {
    LaunchOptions alone = options_;
    alone.uses_nccl = false;
    reconsider(attempt, alone, [](const Attempt& again) { return again.gpus.size() == 1; });
  }
  if (has_missed_validation(attempt) && attempt.lead.ending == HookEnding::ended &&
      attempt.lead.was_pushed_on && !std::exchange(has_waited_unhurried_, true)) {
    LaunchOptions patient = options_;
    patient.pace = Pace::shortened;
    reconsider(attempt, patient, [](const Attempt& again) { return !has_missed_validation(again); });
  }
  // What looks like a pile in a few batches may be a queue, or be moved to the CPU every so often.
  if (attempt.is_short_by_a_pile() && options_.epoch_batches < kBatchesToConfirmPile &&
      !std::exchange(has_looked_longer_, true)) {
    LaunchOptions longer = options_;
    longer.epoch_batches = kBatchesToConfirmPile;
    reconsider(attempt, longer, [](const Attempt& again) { return !again.is_short_by_a_pile(); });
  }
  // Once a launch has waited for validation in vain, the others need not.
  if (attempt.fits() && !attempt.lead.has_validated) options_.awaits_validation = false;
  tried_.push_back({.setting = attempt.setting,
                    .fits = attempt.fits(),
                    .images = attempt.images_in_step(),
                    .input = attempt.lead.input,
                    .short_in = attempt.fits() ? Phase::setup : short_phase_of(*attempt.short_gpu()),
                    .met_index_limit = attempt.lead.ending == HookEnding::index_limit});
  return attempt;
}

bool Attempts::runs_without_margin(const Attempt& attempt) {
  const UsedGpu& gpu = *attempt.short_gpu();
  Bytes least_bytes =
      attempt.has_run_through() ? 0 : gpu.use.last_allocated_bytes + gpu.use.last_refused_bytes;
  for (const auto& [phase, peak] : gpu.use.tensor_peaks) least_bytes = std::max(least_bytes, peak.bytes);
  if (gpu.budget.margin_bytes == 0 || attempt.lead.ending == HookEnding::index_limit ||
      least_bytes > gpu.budget.capacity(Budget::kSteps - 1))
    return false;
  LaunchOptions without = options_;
  without.keeps_margin = false;
  return launch_with(attempt.setting, without).fits();
}

std::optional<Attempt> Attempts::without_limit(const Attempt& attempt, std::optional<Remedy::Kind> remedy) {
  LaunchOptions lifted = options_;
  lifted.lifts_limit = true;
  lifted.remedy = remedy;
  try {
    return launch_with(attempt.setting, lifted);
  } catch (const InputError&) {
    job_.on_progress("  It failed.");
  } catch (const MachineError&) {
    job_.on_progress("  It did not get through.");
  }
  return std::nullopt;
}

}  // namespace plan
