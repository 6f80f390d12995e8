#include "trial/trial.hpp"

#include "answer/findings/trial.hpp"
#include "trial/command.hpp"
#include "trial/evidence.hpp"
#include "trial/open_ends.hpp"
#include "trial/remedies.hpp"

namespace plan {
namespace {

template <class T>
std::optional<T> value_of(const std::optional<Stated<T>>& stated) {
  return stated ? std::optional(stated->value) : std::nullopt;
}

SearchResult pursue(const TrialJob& job, Attempts& attempts, const Goal& goal, const SizeRule& sizes,
                    SearchLessons& lessons) {
  const Claims claims = claims_of(goal);
  const Setting given{.batch = value_of(claims.batch), .input = value_of(claims.input)};
  if (const auto* batch = std::get_if<LargestBatch>(&goal))
    return search_batch(job, attempts, given, batch->limits, lessons);
  if (const auto* input = std::get_if<LargestInput>(&goal))
    return search_side(job, attempts, given, input->proportions, sizes, lessons);
  return {attempts.try_setting(given)};
}

// To see whether the network's input follows the values. A script that refuses the half shows nothing.
void try_half_of(const TrialJob& job, Attempts& attempts, Setting setting) {
  if (setting.batch) setting.batch = *setting.batch > 1 ? *setting.batch / 2 : 2;
  if (const std::optional<Size> input = setting.input)
    setting.input = Size{ceil_div(input->height, 2), ceil_div(input->width, 2), ceil_div(input->depth, 2)};
  try {
    attempts.try_setting(setting);
  } catch (const CommandFailure&) {
    job.on_progress("  It failed.");
  }
}

// The same attempt with the figures of the whole job, where it ran out and its card can be given more.
Attempt with_whole_need(const TrialJob& job, Attempts& attempts, Attempt attempt) {
  if (job.is_visible() || attempt.lead.ending != HookEnding::out_of_memory) return attempt;
  std::optional<Attempt> whole = attempts.without_limit(attempt);
  if (!whole || !whole->has_run_through() || whole->gpus.size() < attempt.gpus.size()) return attempt;
  const UsedGpu& short_gpu = *attempt.short_gpu();
  whole->ran_out = {short_gpu.use.last_phase, attempt.lead.last_layer};
  // The launch that ran out counts for more than a replay that gets through.
  for (UsedGpu& gpu : whole->gpus) gpu.is_short = gpu.is_short || gpu.gpu.entry == short_gpu.gpu.entry;
  return *std::move(whole);
}

TrialEvidence evidence_of_shortage(const TrialJob& job, Attempts& attempts, const Goal& goal,
                                   Attempt attempt) {
  const bool fits_without_margin = attempts.runs_without_margin(attempt);
  // That launch has shown the whole card to be enough, whatever a replay finds.
  for (UsedGpu& gpu : attempt.gpus) {
    if (fits_without_margin)
      gpu.needed_capacity_bytes =
          std::min(gpu.needed_capacity_bytes, gpu.budget.capacity(Budget::kSteps - 1));
  }
  TrialEvidence result = evidence_of(job, goal, attempt, fits_without_margin);
  if (job.wants_advice && attempt.has_run_through()) {
    result.evidence.advice = remedies_for(job, attempt, fits_without_margin, [&](Remedy::Kind remedy) {
      return job.is_visible() ? std::nullopt : attempts.without_limit(attempt, remedy);
    });
  }
  return result;
}

}  // namespace

TrialEvidence run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes, TrialLessons& lessons) {
  require_triable(job.command);
  Attempts attempts(job, lessons.options);
  const SearchResult found = pursue(job, attempts, goal, sizes, lessons.search);
  lessons.options = attempts.options();
  const Attempt attempt = with_whole_need(job, attempts, found.best);
  TrialEvidence result = attempt.fits() ? evidence_of(job, goal, attempt, false)
                                        : evidence_of_shortage(job, attempts, goal, attempt);
  if (attempt.fits() && attempts.tried().size() == 1 && seems_to_differ(attempt))
    try_half_of(job, attempts, attempt.setting);
  InterruptWatch::throw_if_interrupted();
  Evidence& evidence = result.evidence;
  append(evidence.findings, open_ends_of(job, attempt, attempts.tried()));
  if (found.next_batch && found.next_batch->barrier == NextBatch::Barrier::data)
    evidence.findings.emplace_back(DataTooSmall{attempt.setting});
  const Launcher& launcher = attempts.launcher();
  append(evidence.findings, launcher.findings());
  evidence.cost = found.cost;
  evidence.next_batch = found.next_batch;
  result.facts.launches = launcher.launches();
  result.facts.tried = attempts.tried();
  result.facts.log_path = launcher.log_path();
  result.facts.guard = launcher.guard();
  return result;
}

}  // namespace plan
