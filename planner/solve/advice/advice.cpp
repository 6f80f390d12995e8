#include "solve/advice/advice.hpp"

#include "card/card_names.hpp"
#include "solve/advice/advice_target.hpp"
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/checkpoint/checkpoint_search.hpp"
#include "solve/search/batch_search.hpp"
#include "solve/search/scale_search.hpp"
#include "solve/search/window_search.hpp"
#include "solve/side_by_side.hpp"
#include "solve/step_timer.hpp"

namespace plan {
namespace {

using RemedyKind = Remedy::Kind;

class Adviser {
 public:
  Adviser(const Job& job, const Evidence& evidence)
      : job_(job),
        evidence_(evidence),
        options_(job.workload.options),
        framework_(job.workload.framework),

        target_(evidence),
        now_(target_.reach_of(job)) {}

  // Called from the cheapest remedy to the dearest.
  std::vector<Remedy> run() {
    if (any_shortage(&Shortage::only_in_validation)) validation();
    free_remedies();
    number_formats();
    size_t slowest = trials_.size();
    trials_.emplace_back([this] { return checkpointing(); });
    if (!now_.meets_goal && target_.is_about_batch()) {
      trials_.emplace_back([this] { return accumulation(); });
      trials_.emplace_back([this] { return smaller_input(); });
    }
    if (!now_.meets_goal && target_.scales()) {
      slowest = trials_.size();
      trials_.emplace_back([this] { return sliding_window(); });
    }
    if (!now_.meets_goal && any_shortage(&Shortage::only_in_margin)) no_margin();
    if (!now_.meets_goal) trials_.emplace_back([this] { return larger_card(); });
    std::vector<Ranked> ranked = run_trials(slowest);
    std::stable_sort(ranked.begin(), ranked.end(), [](const Ranked& a, const Ranked& b) {
      if (a.remedy.reaches_goal || b.remedy.reaches_goal)
        return a.remedy.reaches_goal && !b.remedy.reaches_goal;
      return a.amount > b.amount;
    });
    std::vector<Remedy> remedies;
    remedies.reserve(ranked.size());
    for (Ranked& entry : ranked) remedies.push_back(std::move(entry.remedy));
    return remedies;
  }

 private:
  struct Ranked {
    Remedy remedy;
    double amount = 0;
  };

  using Trial = std::function<std::optional<Ranked>()>;  // Gives nothing where its remedy gains nothing.

  std::vector<Ranked> run_trials(size_t slowest) const {
    std::vector<std::optional<Ranked>> results(trials_.size());
    std::vector<Search> searches;
    for (size_t i = 0; i < trials_.size(); ++i) {
      searches.insert(i == slowest ? searches.begin() : searches.end(),
                      [&, i] { results[i] = trials_[i](); });
    }
    run_side_by_side(job_, searches);
    std::vector<Ranked> ranked;
    for (std::optional<Ranked>& result : results) {
      if (result) ranked.push_back(std::move(*result));
    }
    return ranked;
  }

  bool any_shortage(bool Shortage::*trait) const {
    return std::ranges::any_of(evidence_.findings, [&](const Finding& finding) {
      const ShortInReplay* found = finding.as<ShortInReplay>();
      return found != nullptr && found->shortage.*trait;
    });
  }

  Remedy::Gain gain_of_goal() const {
    return {.quantity = target_.quantity(),
            .wanted = target_.wanted(),
            .before = now_.amount > 0 ? now_.figure : ""};
  }

  Remedy::Speed speed_of(double images_per_second) const {
    return {images_per_second, now_.amount > 0 ? now_.images_per_second : 0, target_.scales().has_value()};
  }

  std::optional<Ranked> outcome_of(Remedy remedy, const Job& changed) const {
    const Reach reach = target_.reach_of(changed);
    remedy.reaches_goal = !now_.meets_goal && reach.meets_goal;
    if (reach.amount <= now_.amount && !remedy.reaches_goal) return std::nullopt;
    remedy.gain = gain_of_goal();
    remedy.speed = speed_of(reach.images_per_second);
    if (reach.amount > now_.amount) remedy.gain.reached = reach.figure;
    return Ranked{.remedy = std::move(remedy), .amount = reach.amount};
  }

  void attempt(const Remedy& remedy, const Job& changed) {
    trials_.emplace_back([this, remedy, changed] { return outcome_of(remedy, changed); });
  }

  // A remedy that is one run option's value.
  void attempt(RemedyKind kind, const char* name, const char* value) {
    const RunOption& option = run_option(name);
    Job changed = job_;
    option.parse(changed.workload.options, value, name);
    attempt({.kind = kind, .plan_flag = strf("{} {}", option.flag(), value)}, changed);
  }

  Ranked reaching(Remedy remedy, const Job& changed, const Placement& placement) const {
    remedy.speed = speed_of(StepTimer(changed).estimated_images_per_second(placement));
    // More scales run then, so the time before is of another test.
    if (target_.scales()) remedy.speed.before = 0;
    remedy.reaches_goal = true;
    remedy.gain = gain_of_goal();
    return {.remedy = std::move(remedy)};
  }

  void validation() {
    if (options_.validation == Validation::autograd)
      attempt(RemedyKind::validation_no_grad, "validation", "no-grad");
    attempt(RemedyKind::skip_validation, "validation", "none");
  }

  void free_remedies() {
    if (framework_.behaviours.has_expandable_segments && options_.allocator == AllocatorKind::standard)
      attempt(RemedyKind::expandable_segments, "allocator", "expandable");
    RunOptions fused = options_;
    fused.optimizer_step = OptimizerStep::fused;
    const bool is_adam = options_.optimizer == Optimizer::adam || options_.optimizer == Optimizer::adamw;
    if (job_.workload.mode == Mode::train && is_adam && options_.optimizer_step == OptimizerStep::foreach &&
        optimizer_step_of(fused, framework_.behaviours) == OptimizerStep::fused)
      attempt(RemedyKind::fused_optimizer, "optimizer_step", "fused");
    if (options_.autotune) attempt(RemedyKind::autotune_off, "autotune", "off");
  }

  void number_formats() {
    if (framework_.behaviours.channels_last && options_.layout == MemoryLayout::nchw)
      attempt(RemedyKind::channels_last, "layout", "nhwc");
    if (framework_.behaviours.has_autocast && options_.precision == Precision::fp32)
      attempt(RemedyKind::mixed_precision, "precision", "amp-fp16");
  }

  std::optional<Ranked> checkpointing() const {
    if (!options_.checkpoint.names.empty()) return std::nullopt;
    Job asked = job_;
    asked.workload.options.checkpoint.automatic = true;
    const Job changed = with_chosen_checkpoints(asked, evidence_.goal);
    if (changed.workload.options.checkpoint.names.empty()) return std::nullopt;
    return outcome_of({.kind = RemedyKind::checkpointing,
                       .plan_flag = "--checkpoint auto",
                       .checkpointing = checkpoint_answer(changed, evidence_.placement)},
                      changed);
  }

  std::optional<Ranked> accumulation() const {
    if (job_.workload.mode != Mode::train || framework_.family != Framework::Family::pytorch)
      return std::nullopt;
    Job changed = job_;
    changed.workload.options.accumulate = 2;  // More passes take no more memory.
    Schedules schedules(changed.workload);
    Fitter fitter(changed, schedules);
    BatchSearch search(fitter, target_.input());
    const Placement fullest = search.largest().value_or(Placement());
    const int64_t largest = fullest.total();
    if (largest == 0 || largest >= target_.batch()) return std::nullopt;
    constexpr int64_t kMostTried = 1024;
    // A part that divides the batch keeps it exact, but among thousands any will do.
    for (int64_t part = largest; part >= job_.least_chunk() && largest <= kMostTried; --part) {
      if (const auto split = target_.batch() % part == 0 ? search.split(part) : std::nullopt)
        return accumulation_of(*split);
    }
    return accumulation_of(fullest);
  }

  Ranked accumulation_of(const Placement& placement) const {
    const int64_t part = placement.total();
    const int64_t passes = ceil_div(target_.batch(), part) * options_.accumulate;
    Job changed = job_;
    changed.workload.options.accumulate = passes;
    return reaching({.kind = RemedyKind::accumulation,
                     .plan_flag = strf("--batch {} --accumulate {}", part, passes),
                     .accumulation = {passes, part}},
                    changed, placement);
  }

  std::optional<Ranked> smaller_input() const {
    Schedules schedules(job_.workload);
    Fitter fitter(job_, schedules);
    const std::optional<Placement> found =
        largest_input(fitter, target_.input(), target_.batch(), target_.given_chunks());
    if (!found || found->inputs[0] >= target_.input()) return std::nullopt;
    const Size size = found->inputs[0];
    return reaching({.kind = RemedyKind::smaller_input,
                     .plan_flag = "--input " + format_size(size),
                     .smaller_input = size},
                    job_, *found);
  }

  std::optional<Ranked> sliding_window() const {
    const TestScales& goal = target_.scales().value();
    const std::optional<int64_t> side = largest_window(job_, goal);
    if (!side) return std::nullopt;
    return reaching({.kind = RemedyKind::sliding_window,
                     .plan_flag = strf("--set {}={}", job_.workload.testing().window_parameter, *side),
                     .window_side = *side},
                    with_window(job_, *side),
                    test_placement(job_, goal.image, goal.candidates.value, goal.batch));
  }

  void no_margin() {
    Job changed = job_;
    changed.allowance.margin = {.fraction = 0};
    attempt({.kind = RemedyKind::no_margin, .plan_flag = "--margin 0"}, changed);
  }

  // By the tensors of an even part alone, which spares asking cuDNN about cards that are far too small.
  bool may_suffice(Fitter& fitter) const {
    const auto gpus =
        static_cast<int>(std::clamp<int64_t>(target_.batch() / job_.least_chunk(), 1, std::ssize(job_.gpus)));
    const Placement even{.gpus = first_gpus(gpus), .inputs = {target_.input()}};
    const GpuShare lightest =
        gpu_share(fitter.job, even, gpus - 1, ceil_div(target_.batch(), gpus), target_.batch());
    return !target_.is_about_batch() || fitter.headroom(0, lightest).value_or(-1) >= 0;
  }

  std::optional<Ranked> larger_card() const {
    std::vector<Card> cards;
    for (const KnownCard& known : catalogue()) {
      if (known.is_advised && generation_of(known.card) >= generation_of(job_.gpus[0].card))
        cards.push_back(known.card);
    }
    std::stable_sort(cards.begin(), cards.end(),
                     [](const Card& a, const Card& b) { return a.total_bytes < b.total_bytes; });
    Job changed = job_;
    changed.allowance.allocator_limit_bytes.reset();
    Schedules schedules(changed.workload);
    for (Card& card : cards) {
      if (job_.gpus[0].card.platform == Platform::wsl) card.platform = Platform::wsl;
      if (card.total_bytes <= job_.gpus[0].free_bytes || !framework_.supports(card.capability)) continue;
      for (Gpu& gpu : changed.gpus) gpu = {.card = card, .free_bytes = card.total_bytes, .entry = gpu.entry};
      Fitter fitter(changed, schedules);
      const auto running = may_suffice(fitter) ? target_.running_on(fitter) : std::nullopt;
      if (!running) continue;
      const std::string flag =
          strf("--gpu {}{}", job_.gpus.size() > 1 ? strf("{}x", job_.gpus.size()) : "", short_name(card));
      return reaching({.kind = RemedyKind::larger_card, .plan_flag = flag, .larger_card = card}, changed,
                      *running);
    }
    return std::nullopt;
  }

  const Job& job_;
  const Evidence& evidence_;
  const RunOptions& options_;
  const Framework& framework_;

  const AdviceTarget target_;
  const Reach now_;
  std::vector<Trial> trials_;
};

}  // namespace

std::vector<Remedy> advise(const Job& job, const Evidence& evidence) { return Adviser(job, evidence).run(); }

}  // namespace plan
