#include "solve/advice/advice.hpp"

#include "card/card_names.hpp"
#include "solve/advice/advice_target.hpp"
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/checkpoint/checkpoint_search.hpp"
#include "solve/search/batch_search.hpp"
#include "solve/search/scale_search.hpp"
#include "solve/side_by_side.hpp"

namespace plan {
namespace {

class Adviser {
 public:
  Adviser(const Job& job, const Answer& answer, const std::vector<Shortage>& shortages)
      : job_(job),
        answer_(answer),
        options_(job.workload.options),
        framework_(job.workload.framework),
        shortages_(shortages),
        target_(answer),
        now_(target_.reach_of(job)) {}

  // Called from the cheapest remedy to the dearest.
  std::vector<Remedy> run() {
    if (any_shortage(&Shortage::only_in_validation)) validation();
    free_remedies();
    number_formats();
    const size_t slowest = trials_.size();
    trials_.emplace_back([this] { return checkpointing(); });
    if (!now_.meets_goal && target_.is_about_batch()) {
      trials_.emplace_back([this] { return accumulation(); });
      trials_.emplace_back([this] { return smaller_input(); });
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
    return std::any_of(shortages_.begin(), shortages_.end(), std::mem_fn(trait));
  }

  std::optional<Ranked> outcome_of(Remedy remedy, const Job& changed) const {
    const Reach reach = target_.reach_of(changed);
    remedy.reaches_goal = !now_.meets_goal && reach.meets_goal;
    if (reach.amount > now_.amount) {
      remedy.gain = strf("{} {} {}", target_.quantity(), reach.figure,
                         now_.amount > 0 ? "instead of " + now_.figure : "where nothing fits now");
    } else if (remedy.reaches_goal) {
      remedy.gain = strf("{} {} fits", target_.quantity(), target_.wanted());
    } else {
      return std::nullopt;
    }
    return Ranked{.remedy = std::move(remedy), .amount = reach.amount};
  }

  void attempt(const Remedy& remedy, const Job& changed) {
    trials_.emplace_back([this, remedy, changed] { return outcome_of(remedy, changed); });
  }

  // A remedy that is one run option's value.
  void attempt(Remedy remedy, const char* name, const char* value) {
    const RunOption& option = run_option(name);
    Job changed = job_;
    option.parse(changed.workload.options, value, name);
    remedy.plan_flag = strf("{} {}", option.flag(), value);
    attempt(remedy, changed);
  }

  static Ranked reaching(Remedy remedy) {
    remedy.reaches_goal = true;
    return {.remedy = std::move(remedy)};
  }

  void validation() {
    if (options_.validation == Validation::autograd) {
      attempt({.code = "validation-no-grad",
               .title = "Validation without gradients",
               .cost = "none; results are the same",
               .line = "with torch.no_grad():"},
              "validation", "no-grad");
    }
    attempt({.code = "skip-validation",
             .title = "Training without validation",
             .cost = "checkpoints have to be tested afterwards",
             .line = "--validation none"},
            "validation", "none");
  }

  void free_remedies() {
    if (framework_.behaviours.has_expandable_segments && options_.allocator == AllocatorKind::standard) {
      attempt({.code = "expandable-segments",
               .title = "Expandable segments",
               .cost = "none; results are the same",
               .line = "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
              "allocator", "expandable");
    }
    RunOptions fused = options_;
    fused.optimizer_step = OptimizerStep::fused;
    const bool is_adam = options_.optimizer == Optimizer::adam || options_.optimizer == Optimizer::adamw;
    if (job_.workload.mode == Mode::train && is_adam && options_.optimizer_step == OptimizerStep::foreach &&
        optimizer_step_of(fused, framework_.behaviours) == OptimizerStep::fused) {
      attempt({.code = "fused-optimizer",
               .title = "A fused optimizer",
               .cost = "rounding changes slightly",
               .line = strf("torch.optim.{}(..., fused=True)",
                            options_.optimizer == Optimizer::adam ? "Adam" : "AdamW")},
              "optimizer_step", "fused");
    }
    if (options_.autotune) {
      attempt({.code = "autotune-off",
               .title = "Autotuning off",
               .cost = "some layers may run slower",
               .line = framework_.autotune_off_line()},
              "autotune", "off");
    }
  }

  void number_formats() {
    if (framework_.behaviours.channels_last && options_.layout == MemoryLayout::nchw) {
      attempt({.code = "channels-last",
               .title = "channels_last",
               .cost = "custom operators must accept the layout",
               .line = "model = model.to(memory_format=torch.channels_last)"},
              "layout", "nhwc");
    }
    if (framework_.behaviours.has_autocast && options_.precision == Precision::fp32) {
      const bool trains = job_.workload.mode == Mode::train;
      attempt({.code = "mixed-precision",
               .title = "Mixed precision",
               .cost = trains ? "rounding changes, and the loss needs a GradScaler" : "rounding changes",
               .line = framework_.before(1, 10) ? "with torch.cuda.amp.autocast():"
                                                : "with torch.autocast('cuda', dtype=torch.float16):"},
              "precision", "amp-fp16");
    }
  }

  std::optional<Ranked> checkpointing() const {
    if (!options_.checkpoint.names.empty()) return std::nullopt;
    Job asked = job_;
    asked.workload.options.checkpoint.automatic = true;
    const Job changed = with_chosen_checkpoints(asked, answer_.goal);
    if (changed.workload.options.checkpoint.names.empty()) return std::nullopt;
    const CheckpointAnswer checkpoint = checkpoint_answer(changed, answer_.placement);
    return outcome_of({.code = "checkpointing",
                       .title = "Recomputing activations",
                       .cost = checkpoint_cost(checkpoint),
                       .line = checkpoint.lines,
                       .plan_flag = "--checkpoint auto"},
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
    const int64_t largest = search.largest().value_or(Placement()).total();
    if (largest == 0 || largest >= target_.batch()) return std::nullopt;
    constexpr int64_t kMostTried = 1024;
    // A part that divides the batch keeps it exact, but among thousands any will do.
    for (int64_t part = largest; part >= job_.least_chunk() && largest <= kMostTried; --part) {
      if (target_.batch() % part == 0 && search.split(part)) return accumulation_of(part);
    }
    return accumulation_of(largest);
  }

  Ranked accumulation_of(int64_t part) const {
    const int64_t passes = ceil_div(target_.batch(), part) * options_.accumulate;
    return reaching(
        {.code = "accumulation",
         .title = "Gradient accumulation",
         .gain = strf("an effective batch of {}, as {} passes of {}", passes * part, passes, part),
         .cost = strf("batch norm sees only {} at a time", part),
         .line = strf("(loss / {0}).backward()  # step and zero_grad every {0} passes", passes),
         .plan_flag = strf("--batch {} --accumulate {}", part, passes)});
  }

  std::optional<Ranked> smaller_input() const {
    Schedules schedules(job_.workload);
    Fitter fitter(job_, schedules);
    const std::optional<Placement> found =
        largest_input(fitter, target_.input(), target_.batch(), target_.given_chunks());
    if (!found || found->inputs[0] >= target_.input()) return std::nullopt;
    const std::string size = format_size(found->inputs[0]);
    return reaching({.code = "smaller-input",
                     .title = "A smaller input",
                     .gain = strf("batch {} at {}", target_.batch(), size),
                     .cost = "accuracy usually drops",
                     .line = "--input " + size,
                     .plan_flag = "--input " + size});
  }

  void no_margin() {
    Job changed = job_;
    changed.margin = {.fraction = 0};
    attempt({.code = "no-margin",
             .title = "No safety margin",
             .cost = "a prediction this close can be wrong, and the run may fail",
             .line = "--margin 0",
             .plan_flag = "--margin 0"},
            changed);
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
      if (known.is_advised) cards.push_back(known.card);
    }
    std::stable_sort(cards.begin(), cards.end(),
                     [](const Card& a, const Card& b) { return a.total_bytes < b.total_bytes; });
    Job changed = job_;
    changed.allocator_limit_bytes.reset();
    Schedules schedules(changed.workload);
    for (Card& card : cards) {
      if (job_.gpus[0].card.platform == Platform::wsl) card.platform = Platform::wsl;
      if (card.total_bytes <= job_.gpus[0].free_bytes || !framework_.supports(card.capability)) continue;
      for (Gpu& gpu : changed.gpus) gpu = {.card = card, .free_bytes = card.total_bytes, .entry = gpu.entry};
      Fitter fitter(changed, schedules);
      if (!may_suffice(fitter) || !target_.runs_on(fitter)) continue;
      const std::string flag =
          strf("--gpu {}{}", job_.gpus.size() > 1 ? strf("{}x", job_.gpus.size()) : "", short_name(card));
      return reaching({.code = "larger-card",
                       .title = "A larger card",
                       .gain = strf("{} {} on the {}", target_.quantity(), target_.wanted(), card.name),
                       .cost = strf("a card with {}, which is the smallest known one that would do",
                                    format_bytes(card.total_bytes)),
                       .line = flag,
                       .plan_flag = flag});
    }
    return std::nullopt;
  }

  const Job& job_;
  const Answer& answer_;
  const RunOptions& options_;
  const Framework& framework_;
  const std::vector<Shortage>& shortages_;
  const AdviceTarget target_;
  const Reach now_;
  std::vector<Trial> trials_;
};

}  // namespace

std::vector<Remedy> advise(const Job& job, const Answer& answer, const std::vector<Shortage>& shortages) {
  return Adviser(job, answer, shortages).run();
}

}  // namespace plan
