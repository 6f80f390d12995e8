#include "trial/remedies.hpp"

#include "card/card_names.hpp"
#include "trial/growth.hpp"
#include "trial/remedy_keys.hpp"
#include "trial/step_times.hpp"
#include "trial/validation_changes.hpp"

namespace plan {
namespace {

class TrialAdviser {
 public:
  using Kind = Remedy::Kind;

  TrialAdviser(const TrialJob& job, const Attempt& attempt)
      : job_(job), attempt_(attempt), gpu_(*attempt.short_gpu()), requests_(*gpu_.requests) {}

  // From the cheapest remedy to the dearest.
  std::vector<Remedy> run(bool fits_without_margin, const RemedyLaunch& launch) {
    const bool peaks_in_training = attempt_.trains() && gpu_.use.memory.peak.phase != Phase::validation;
    if (!gpu_.piles.empty()) results_on_host();
    const bool is_settled = !remedies_.empty() && remedies_[0].reaches_goal;
    if (!peaks_in_training && !is_settled) validation_calls();
    expandable_segments();
    if (!is_settled && attempt_.lead.options.has(run_option("precision")) && !attempt_.uses_half_precision())
      launched(Kind::mixed_precision, launch);
    if (!is_settled && peaks_in_training && !attempt_.lead.is_compiled) launched(Kind::checkpointing, launch);
    if (peaks_in_training) accumulation();
    if (fits_without_margin) add({.kind = Kind::no_margin, .plan_flag = "--margin 0", .reaches_goal = true});
    larger_card();
    std::ranges::stable_sort(
        remedies_, {}, [](const Remedy& each) { return each.reaches_goal ? 0 : each.gain.needed_bytes; });
    return remedies_;
  }

 private:
  void add(Remedy remedy) {
    remedy.gain.quantity = "batch";
    remedy.gain.wanted = std::to_string(attempt_.setting.batch.value_or(attempt_.images_in_step()));
    remedy.trainers_line = trainers_line(remedy, attempt_.lead.functions);
    remedies_.push_back(std::move(remedy));
  }

  // Left out where it saves less than a replay can tell.
  void add_if_it_saves(Remedy remedy, Requests changed) {
    const WholeRun run(std::move(changed), gpu_.budget);
    const Bytes capacity_bytes = run.least_capacity_bytes();
    remedy.reaches_goal = run.passes();
    if (!remedy.reaches_goal && capacity_bytes > gpu_.needed_capacity_bytes - gpu_.needed_capacity_bytes / 50)
      return;
    const Bytes context_bytes = gpu_.budget.includes_context ? gpu_.budget.context_bytes : 0;
    remedy.gain.needed_bytes = capacity_bytes + context_bytes;
    remedy.gain.needed_before_bytes = gpu_.needed_capacity_bytes + context_bytes;
    add(std::move(remedy));
  }

  void results_on_host() {
    Requests changed = requests_;
    changed.epochs.assign(changed.epochs.size(), SeenEpoch());  // No pass is then carried on.
    add_if_it_saves({.kind = Kind::results_on_host}, std::move(changed));
  }

  void validation_calls() {
    const bool trains = attempt_.trains();
    if (stitches_windows(requests_, trains))
      add_if_it_saves({.kind = Kind::output_on_host}, with_output_on_host(requests_, trains));
    const int64_t images = attempt_.lead.images_in_test;
    for (int64_t fewer = images / 2; fewer >= 1; fewer /= 2) {
      Requests changed = with_smaller_validation_calls(
          requests_, trains, static_cast<double>(fewer) / static_cast<double>(images));
      if (fewer > 1 && !WholeRun(changed, gpu_.budget).passes()) continue;
      return add_if_it_saves({.kind = Kind::validation_batch, .accumulation = {.batch = fewer}},
                             std::move(changed));
    }
  }

  void expandable_segments() {
    Requests changed = requests_;
    if (std::exchange(changed.ledger.is_expandable, true)) return;
    add_if_it_saves({.kind = Kind::expandable_segments}, std::move(changed));
  }

  void launched(Kind kind, const RemedyLaunch& launch) {
    const std::optional<Attempt> changed = launch(kind);
    if (!changed || !changed->has_run_through()) return;
    for (const UsedGpu& used : changed->gpus) {
      if (used.gpu.entry != gpu_.gpu.entry) continue;
      add_if_it_saves(
          {.kind = kind,
           .speed = {estimated_images_per_second(*changed), estimated_images_per_second(attempt_)},
           .checkpointing = {.added_blocks = changed->lead.recomputed_kinds}},
          *used.requests);
    }
  }

  void accumulation() {
    const int64_t batch = attempt_.setting.batch.value_or(attempt_.lead.images);
    const Growth growth({gpu_.requests, static_cast<double>(batch)},
                        {attempt_.validates_at_own_batch(), attempt_.uses_half_precision()});
    // The weights' gradients then stay through each forward pass.
    const CategoryBytes& peak = gpu_.use.memory.peak.allocated;
    Budget budget = gpu_.budget;
    budget.bytes -= std::max<Bytes>(
        peak[static_cast<size_t>(Category::weights)] - peak[static_cast<size_t>(Category::weight_gradients)],
        0);
    for (int64_t part = batch / 2; part >= 1; part /= 2) {
      if (!WholeRun(growth.at(static_cast<double>(part)), budget).passes()) continue;
      return add({.kind = Kind::accumulation,
                  .plan_flag = attempt_.setting.batch ? strf("--batch {}", part) : "",
                  .reaches_goal = true,
                  .accumulation = {ceil_div(batch, part), part}});
    }
  }

  void larger_card() {
    if (!gpu_.budget.includes_context) return;  // It is the allocator's limit that binds.
    std::vector<Card> cards;
    for (const KnownCard& known : catalogue()) {
      if (known.is_advised && known.card.total_bytes > gpu_.gpu.free_bytes &&
          generation_of(known.card) >= generation_of(gpu_.gpu.card))
        cards.push_back(known.card);
    }
    std::ranges::stable_sort(cards, {}, &Card::total_bytes);
    for (const Card& card : cards) {
      const Budget budget =
          trial_budget(job_, {.card = card, .free_bytes = card.total_bytes}, attempt_.gpus.size() > 1);
      if (budget.capacity(0) < gpu_.needed_capacity_bytes || !WholeRun(requests_, budget).passes()) continue;
      const std::string count = job_.gpus.size() > 1 ? strf("{}x", job_.gpus.size()) : "";
      return add({.kind = Kind::larger_card,
                  .plan_flag = strf("--gpu {}{}", count, short_name(card)),
                  .reaches_goal = true,
                  .speed = {estimated_images_per_second(attempt_, &card)},
                  .larger_card = card});
    }
  }

  const TrialJob& job_;
  const Attempt& attempt_;
  const UsedGpu& gpu_;
  const Requests& requests_;
  std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> remedies_for(const TrialJob& job, const Attempt& attempt, bool fits_without_margin,
                                 const RemedyLaunch& launch) {
  return TrialAdviser(job, attempt).run(fits_without_margin, launch);
}

}  // namespace plan
