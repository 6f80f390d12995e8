#include "workflow/trying.hpp"

#include <algorithm>

#include "answer/findings/flags.hpp"
#include "answer/judge.hpp"
#include "os/files.hpp"
#include "trial/command.hpp"
#include "trial/trial.hpp"
#include "workflow/finish/tried_config.hpp"
#include "workflow/finish/unused_flags.hpp"
#include "workflow/finish/writing.hpp"
#include "workflow/resolve/goal_choice.hpp"
#include "workflow/resolve/gpu_choice.hpp"
#include "workflow/resolve/named_files.hpp"

namespace plan {
namespace {

// A search for the input starts here, where the user gives no size: most networks take it, on most cards.
constexpr Size kFirstInput{256, 256};

// Which values the command can be given, and how.
struct Openings {
  explicit Openings(const TryQuestion& asked)
      : batch(has_placeholder(asked.command, kBatchPlaceholder)),
        depth(has_placeholder(asked.command, kDepthPlaceholder)),
        size(depth || has_placeholder(asked.command, kSizePlaceholder) ||
             has_placeholder(asked.command, kHeightPlaceholder) ||
             has_placeholder(asked.command, kWidthPlaceholder)),
        // A command with no placeholder finds its config by itself.
        config(has_placeholder(asked.command, kConfigPlaceholder) ||
               (!batch && !size && !asked.plan.network.config.empty())) {}

  bool batch;
  bool depth;
  bool size;
  bool config;
};

bool has_equal_sides(Size size) {
  return std::ranges::count(size.sides(), size.height) == std::ssize(size.sides());
}

void require_places_for_flags(const PlanQuestion& question, const Openings& has) {
  const SizeQuestion& sizes = question.sizes;
  const bool solves_scale = sizes.solve_for == SolveFor::scale;
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw InputError(message);
  };
  require(sizes.solve_for != SolveFor::both,
          "a trial solves for one value: use --solve batch or --solve scale");
  require(!has.config || !question.network.config.empty(),
          "the command has {config}; name that file with --config");
  require(
      has.batch || has.config || !(sizes.batch || sizes.solve_for == SolveFor::batch),
      "the command has no place for the batch. Write {batch} where it goes, or use --config and {config}");
  require(has.size || has.config || !(sizes.input || solves_scale),
          "the command has no place for the size. Write {size} where it goes, or use --config and {config}");
  require(!has.size || sizes.input || solves_scale,
          "the command has a placeholder for the size. Give its value with --input, or solve for it with "
          "--solve scale");
  require(!has.batch || sizes.batch || !solves_scale,
          "the command has {batch}. Give its value with --batch while solving for the size");
  require(!has.depth || (sizes.input && sizes.input->is_volume()),
          "the command has {depth}, so give --input three sides, as in 64x96x96");
}

template <class T>
std::optional<Stated<T>> as_stated(const std::optional<T>& value) {
  return value ? std::optional(Stated<T>{*value}) : std::nullopt;
}

Goal goal_of(const SizeQuestion& sizes, const Openings& has, const TriedConfig& config) {
  if (sizes.solve_for == SolveFor::scale) {
    const Size like = sizes.input ? *sizes.input : config.input().value_or(kFirstInput);
    const Size equal_sides{like.height, like.height, like.is_volume() ? like.height : 0};
    return LargestInput{.batch = as_stated(sizes.batch),
                        .proportions = has.size && !sizes.input ? equal_sides : like};
  }
  if (sizes.batch || !(has.batch || has.config))
    return Estimate{.claims = {.batch = as_stated(sizes.batch), .input = as_stated(sizes.input)}};
  return LargestBatch{.input = as_stated(sizes.input), .limits = batch_limits(sizes, 1)};
}

std::vector<Gpu> gpus_of(const PlanQuestion& question, Machine& machine) {
  std::vector<Gpu> gpus = find_gpus(question.gpus, machine);
  if (gpus.empty()) {
    throw InputError(
        strf("no GPU is visible: {}. Name a card to simulate, as in --gpu 4090; 'plan gpus' lists them",
             machine.why_none_visible()));
  }
  return gpus;
}

Findings unused_flags_of(const PlanQuestion& question, const TrialJob& job, const Goal& goal) {
  Findings findings;
  using Reason = UnusedFlag::Reason;
  const auto report = [&](bool is_unused, const std::string& flag, Reason reason) {
    if (is_unused) findings.emplace_back(UnusedFlag{flag, reason});
  };
  report(question.sizes.max_batch && !std::holds_alternative<LargestBatch>(goal), "--max-batch",
         Reason::batch_not_sought);
  report(question.sizes.multiple_of && std::holds_alternative<Estimate>(goal), "--multiple-of",
         Reason::nothing_sought);
  for (const auto& [setting, key] : question.network.bindings) {
    const bool is_run_option = std::ranges::count(run_option_table(), setting, &RunOption::name) > 0;
    report(is_run_option || setting.starts_with("test_"), "--bind " + setting, Reason::read_by_command);
  }
  report(!question.cudnn.empty() && job.is_visible(), "--cudnn", Reason::command_has_cudnn);
  return findings;
}

RunFiles files_of(const TryQuestion& asked) {
  const PlanQuestion& question = asked.plan;
  RunFiles files = files_named_by(question);
  const auto protect = [&](const std::string& path) {
    if (!same_file(path, question.network.config))
      files.add(RunFiles::Input{.path = path, .role = "a file that the command names"});
  };
  for (const std::string& word : asked.command) {
    protect(word);
    // As in data=coco.yaml.
    if (const size_t equals = word.find('='); equals != std::string::npos) protect(word.substr(equals + 1));
  }
  return files;
}

// With the config's corrected bytes, if there are any.
std::pair<PlanOutcome, std::optional<std::string>> try_on_gpus(const TryQuestion& asked,
                                                               const Presenters& presenters, RunFiles& files,
                                                               TrialLessons& lessons,
                                                               const Findings& unused = {}) {
  const PlanQuestion& question = asked.plan;
  const Openings has(asked);
  PythonEnvironment python("");
  Machine machine("", python, !question.no_cache);
  CudnnBuilds spare_cudnns(question.cudnn, python, !question.no_cache);
  TrialJob job{.command = asked.command,
               .gpus = gpus_of(question, machine),
               .mode = question.sizes.mode,
               .allowance = question.budget.allowance,
               .epoch_batches = asked.epoch_batches,
               .time_limit = Seconds(asked.time_limit_seconds),
               .allows_network = question.allows_network,
               .wants_advice = question.advice != AdviceWanted::never,
               .size_is_one_side = !question.sizes.input || has_equal_sides(*question.sizes.input),
               .config_path = question.network.config,
               .spare_cudnns = &spare_cudnns,
               .on_progress = presenters.remark};
  job.insists_on_spare_cudnn = !question.cudnn.empty() && !job.is_visible();
  const TriedConfig config(question, job.gpus, files);
  if (!job.config_path.empty())
    job.config_bytes = [&](const Setting& setting) { return config.bytes_with(setting); };
  const Goal goal = goal_of(question.sizes, has, config);
  const SizeRule sizes =
      question.sizes.multiple_of ? SizeRule{.step = *question.sizes.multiple_of} : config.sizes();

  auto [evidence, facts] = run_trial(job, goal, sizes, lessons);
  append(evidence.findings, gpu_findings(question.gpus, machine, evidence.gpus));
  append(evidence.findings, unused_flags_of(question, job, goal));
  append(evidence.findings, unused);

  PlanOutcome outcome{.answer = judge(std::move(evidence), question.ignored),
                      .premises = {.framework = {FrameworkReason::Kind::commands_own},
                                   .trainer = config.trainer_name(),
                                   .input_shapes = facts.input_shapes,
                                   .guard = facts.guard},
                      .trial = facts};
  const ConfigUpdate update =
      outcome.answer.fits() ? config.update(facts.setting, outcome.answer) : ConfigUpdate();
  outcome.config = update.changes;
  return {outcome, update.bytes()};
}

Comparison try_on_each_card(const TryQuestion& asked, const Presenters& presenters, RunFiles& files) {
  Comparison comparison;
  const Findings unused = flags_unused_in_comparison(asked.plan);
  std::map<int64_t, TrialLessons> lessons;  // By the number of GPUs.
  for (const CardRequest& card : asked.plan.gpus.compared) {
    TryQuestion on_one = asked;
    on_one.plan.gpus = for_compared_card(asked.plan.gpus, card);
    on_one.plan.advice = AdviceWanted::never;
    presenters.remark(strf("On {}:", compared_name(card)));
    comparison.cards.push_back(
        {compared_name(card), try_on_gpus(on_one, presenters, files, lessons[card.count], unused).first});
  }
  write_page(asked.plan, files, presenters, comparison);
  return comparison;
}

}  // namespace

Outcome respond_with_trial(const TryQuestion& asked, const Presenters& presenters) {
  require_places_for_flags(asked.plan, Openings(asked));
  RunFiles files = files_of(asked);
  if (!asked.plan.gpus.compared.empty()) return try_on_each_card(asked, presenters, files);
  TrialLessons lessons;
  auto [outcome, bytes] = try_on_gpus(asked, presenters, files, lessons);
  write_files(asked.plan, files, presenters, bytes, outcome);
  return outcome;
}

}  // namespace plan
