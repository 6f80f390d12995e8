#include "workflow/finish/unused_flags.hpp"
#include "answer/findings/flags.hpp"

namespace plan {
namespace {

using Unused = UnusedFlag::Reason;

void add_unused(Findings& findings, const char* flag, Unused reason) {
  findings.emplace_back(UnusedFlag{flag, reason});
}

void add_run_options(Findings& findings, const RunChoices& flags, const RunSituation& run,
                     bool tests_config_scales) {
  RunSituation testing = run;
  testing.mode = Mode::infer;
  testing.batch = run.options.test_batch;
  for (const RunOption& option : run_option_table()) {
    if (flags.has(option) && option.why_unused(run) != nullptr &&
        (!tests_config_scales || option.why_unused(testing) != nullptr))
      findings.emplace_back(UnusedOption{&option, run});
  }
}

// A given batch that keeps a limit has honoured it.
void add_batch_limits(Findings& findings, const SizeQuestion& sizes, const Evidence& evidence) {
  if (evidence.answers<LargestBatch>()) return;
  const int64_t batch = evidence.placement.total();
  const bool is_given = sizes.batch || !sizes.chunks.empty();
  if (sizes.max_batch && (!is_given || batch > *sizes.max_batch))
    findings.emplace_back(UnusedLimit{strf("--max-batch {}", *sizes.max_batch), batch, is_given});
  if (sizes.multiple_of && (!is_given || batch % *sizes.multiple_of != 0))
    findings.emplace_back(UnusedLimit{strf("--multiple-of {}", *sizes.multiple_of), batch, is_given});
}

void add_sizes(Findings& findings, const SizeQuestion& sizes, const Trainer& trainer,
               const Evidence& evidence, bool tests_config_scales) {
  if (evidence.placement.image) {
    if (sizes.input && (sizes.image || trainer.testing.image))
      add_unused(findings, "--input", Unused::input_follows_scales);
    if (sizes.chunks.size() > 1) add_unused(findings, "--chunks", Unused::scales_on_one_gpu);
  } else if (sizes.image && evidence.assumed.run.mode == Mode::train) {
    const bool validates_on_it =
        trainer.testing.image && evidence.assumed.run.options.validation == Validation::as_test;
    if (!tests_config_scales && !validates_on_it) add_unused(findings, "--image", Unused::image_is_for_tests);
  } else if (sizes.image && sizes.input) {
    add_unused(findings, "--image", Unused::input_is_given);
  }
}

void add_checkpoint(Findings& findings, const RunChoices& flags, const Evidence& evidence) {
  const RunOption& option = run_option("checkpoint");
  RunOptions asked;
  flags.apply_to(asked);
  if (!flags.has(option) || option.why_unused(evidence.assumed.run) != nullptr) return;
  if (option.print(asked) == "none" && !evidence.checkpoint.blocks.empty()) {
    add_unused(findings, "--checkpoint none", Unused::network_recomputes);
  }
  if (asked.checkpoint.automatic && evidence.checkpoint.added_blocks.empty() && has_fault(evidence.findings))
    add_unused(findings, "--checkpoint auto", Unused::no_block_helps);
}

size_t gpus_named(const GpuQuestion& gpus) {
  size_t count = gpus.devices.size() + gpus.profiles.size();
  for (const CardRequest& request : gpus.cards) count += request.count;
  return count;
}

}  // namespace

Findings unused_flags(const PlanQuestion& question, const Trainer& trainer, const Evidence& evidence,
                      bool tests_config_scales) {
  Findings findings;
  add_run_options(findings, question.run, evidence.assumed.run, tests_config_scales);
  add_batch_limits(findings, question.sizes, evidence);
  add_sizes(findings, question.sizes, trainer, evidence, tests_config_scales);
  add_checkpoint(findings, question.run, evidence);
  if (question.sizes.prefers == Preference::speed &&
      (!question.sizes.chunks.empty() || evidence.placement.image))
    add_unused(findings, "--prefer speed", Unused::no_split_sought);
  if (evidence.assumed.run.mode == Mode::train) return findings;
  if (question.writes.rescale) add_unused(findings, "--rescale", Unused::no_rate_in_inference);
  if (gpus_named(question.gpus) > 1 && question.sizes.chunks.empty() &&
      question.command != PlanCommand::measure)
    findings.emplace_back(UnusedGpus{});
  return findings;
}

Findings flags_unused_in_comparison(const PlanQuestion& question) {
  Findings findings;
  if (question.writes.rescale) add_unused(findings, "--rescale", Unused::comparison_is_brief);
  if (question.advice == AdviceWanted::always) add_unused(findings, "--advise", Unused::comparison_is_brief);
  if (question.sizes.solve_for == SolveFor::both)
    add_unused(findings, "--solve both", Unused::comparison_is_brief);
  return findings;
}

Findings flags_unused_without_gpu(const PlanQuestion& question) {
  Findings findings;
  const Unused reason = Unused::no_gpu_to_plan_for;
  if (question.writes.writes_config() || !question.writes.html.empty())
    findings.emplace_back(NothingToWrite{});
  if (question.writes.rescale) add_unused(findings, "--rescale", reason);
  if (question.rehearses_anywhere) add_unused(findings, "--rehearse", Unused::no_gpu_visible);
  if (question.advice == AdviceWanted::always) add_unused(findings, "--advise", reason);
  if (question.sizes.solve_for == SolveFor::both) add_unused(findings, "--solve both", reason);
  return findings;
}

}  // namespace plan
