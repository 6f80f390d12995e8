#include "workflow/finish/unused_flags.hpp"

namespace plan {
namespace {

void add_unused(Findings& findings, std::string_view flag, std::string_view reason) {
  findings.push_back({FindingCode::unused_flag, strf("{} was not used: {}", flag, reason)});
}

void add_run_options(Findings& findings, const RunChoices& flags, const RunSituation& run,
                     bool tests_config_scales) {
  RunSituation testing = run;
  testing.mode = Mode::infer;
  testing.batch = run.options.test_batch;
  for (const RunOption& option : run_option_table()) {
    const char* reason = flags.has(option) ? option.why_unused(run) : nullptr;
    if (reason != nullptr && (!tests_config_scales || option.why_unused(testing) != nullptr))
      add_unused(findings, strf("{} {}", option.flag(), option.print(run.options)), reason);
  }
}

// A given batch that keeps a limit has honoured it.
void add_batch_limits(Findings& findings, const SizeQuestion& sizes, const Answer& answer) {
  if (answer.answers<LargestBatch>()) return;
  const int64_t batch = answer.placement.total();
  const bool is_given = sizes.batch || !sizes.chunks.empty();
  const std::string reason =
      strf("it limits a search for the largest batch, and this plan keeps a batch of {}. {}", batch,
           is_given ? "Leave the batch out to search" : "Give another with --batch");
  if (sizes.max_batch && (!is_given || batch > *sizes.max_batch))
    add_unused(findings, strf("--max-batch {}", *sizes.max_batch), reason);
  if (sizes.multiple_of && (!is_given || batch % *sizes.multiple_of != 0))
    add_unused(findings, strf("--multiple-of {}", *sizes.multiple_of), reason);
}

void add_sizes(Findings& findings, const SizeQuestion& sizes, const Trainer& trainer, const Answer& answer,
               bool tests_config_scales) {
  if (answer.placement.image) {
    if (sizes.input && (sizes.image || trainer.testing.image))
      add_unused(findings, "--input", "with test scales, the input follows from --image and each scale");
    if (sizes.chunks.size() > 1)
      add_unused(
          findings, "--chunks",
          strf("test scales are planned for one GPU, with all {} images on it", answer.placement.total()));
  } else if (sizes.image && answer.assumed.run.mode == Mode::train) {
    const bool validates_on_it =
        trainer.testing.image && answer.assumed.run.options.validation == Validation::as_test;
    if (!tests_config_scales && !validates_on_it)
      add_unused(findings, "--image",
                 "it is the size of test images, and this plan is for training. Give the training size with "
                 "--input");
  } else if (sizes.image && sizes.input) {
    add_unused(findings, "--image", "--input gives the network's input itself");
  }
}

void add_checkpoint(Findings& findings, const RunChoices& flags, const Answer& answer) {
  const RunOption& option = run_option("checkpoint");
  RunOptions asked;
  flags.apply_to(asked);
  if (!flags.has(option) || option.why_unused(answer.assumed.run) != nullptr) return;
  if (option.print(asked) == "none" && !answer.checkpoint.blocks.empty()) {
    add_unused(
        findings, "--checkpoint none",
        "the network recomputes blocks by itself. Switch that off where its code or config switches it on");
  }
  if (asked.checkpoint.automatic && answer.checkpoint.added_blocks.empty() && !answer.fits())
    add_unused(findings, "--checkpoint auto", "the network has no block whose recomputation would help");
}

size_t gpus_named(const GpuQuestion& gpus) {
  size_t count = gpus.devices.size() + gpus.profiles.size();
  for (const CardRequest& request : gpus.cards) count += request.count;
  return count;
}

}  // namespace

Findings unused_flags(const PlanQuestion& question, const Trainer& trainer, const Answer& answer,
                      bool tests_config_scales) {
  Findings findings;
  add_run_options(findings, question.run, answer.assumed.run, tests_config_scales);
  add_batch_limits(findings, question.sizes, answer);
  add_sizes(findings, question.sizes, trainer, answer, tests_config_scales);
  add_checkpoint(findings, question.run, answer);
  if (answer.assumed.run.mode == Mode::train) return findings;
  if (question.writes.rescale) add_unused(findings, "--rescale", "inference has no learning rate");
  if (gpus_named(question.gpus) > 1 && question.sizes.chunks.empty() &&
      question.command != PlanCommand::measure)
    findings.push_back(
        {FindingCode::unused_flag, "only the first GPU was used: inference is planned for one GPU"});
  return findings;
}

Findings flags_unused_without_gpu(const PlanQuestion& question) {
  Findings findings;
  const char* reason = "there is no GPU to plan for; name one with --gpu";
  if (question.writes.writes_config() || !question.writes.html.empty())
    findings.push_back({FindingCode::unused_flag, strf("no file was written, since {}", reason)});
  if (question.writes.rescale) add_unused(findings, "--rescale", reason);
  if (question.rehearses_anywhere) add_unused(findings, "--rehearse", "no GPU is visible");
  if (question.advice == AdviceWanted::always) add_unused(findings, "--advise", reason);
  if (question.sizes.solve_for == SolveFor::both) add_unused(findings, "--solve both", reason);
  return findings;
}

}  // namespace plan
