#include "report/assumptions.hpp"

#include "report/speed_words.hpp"

namespace plan {
namespace {

std::string workspace_assumption(const Answer& answer) {
  const GpuAnswer& gpu = answer.gpus[0];
  if (!gpu.memory.workspace_source) return "no layer runs in cuDNN";
  if (gpu.workspace_source() == Source::measured)
    return strf("measured on the card with cuDNN {}", gpu.cudnn_version);
  if (gpu.workspace_source() == Source::queried)
    return strf("queried from cuDNN {}, without running on the card", gpu.cudnn_version);
  if (answer.assumed.run.behaviours.cudnn_api != CudnnApi::engines)
    return "estimated by formula, since this framework uses cuDNN's older algorithms";
  if (!gpu.cudnn_version.empty())
    return strf("estimated by formula for the layers that cuDNN {} gave no answer for", gpu.cudnn_version);
  return "estimated by formula, since no cuDNN here answers for this card. " + how_to_get_cudnn(gpu.gpu.card);
}

std::string options_in_effect(const PlanOutcome& outcome) {
  const RunSituation& run = outcome.answer.assumed.run;
  Strings options;
  for (const RunOption& option : run_option_table()) {
    if (option.name == "checkpoint") continue;  // It has a row of its own.
    if (outcome.trial ? outcome.trial->seen_options.has(option) : option.why_unused(run) == nullptr)
      options.push_back(strf("{} {}", option.name, option.print(run.options)));
  }
  return join(options, ", ");
}

std::string checkpoint_premise(const PlanOutcome& outcome) {
  constexpr size_t kMostNamed = 12;
  Strings blocks = outcome.answer.checkpoint.blocks;
  const size_t count = blocks.size();
  blocks.resize(std::min(count, kMostNamed));
  return join(blocks, ", ") + (count > kMostNamed ? strf(" and {} more", count - kMostNamed) : "");
}

std::string launches_premise(const TrialFacts& trial) {
  Strings tried;
  for (const TriedSetting& each : trial.tried)
    tried.push_back(strf("{} {}", describe(each.setting), each.fits ? "fits" : "does not"));
  return strf("{} on {}: {}", trial.launches,
              trial.is_simulated ? "a simulated card, where no kernel runs" : "the card", join(tried, ", "));
}

std::string seen_premise(const TrialFacts& trial) {
  Strings peaks;
  for (const PhasePeak& peak : trial.peaks)
    peaks.push_back(strf("{} {}", name_of(peak.phase), format_bytes(peak.allocated_bytes)));
  return strf(
      "{}{}the most allocated was: {}", trial.steps > 0 ? strf("in {} steps, ", trial.steps) : "",
      trial.cut_to_batches > 0 ? strf("with loaders cut to at most {} batches, ", trial.cut_to_batches) : "",
      join(peaks, ", "));
}

std::string test_premise(const TestPremise& test) {
  if (test.validation_input)
    return strf("validation on images of {}, with an input of {}", format_size(test.image),
                format_size(*test.validation_input));
  return strf("images of {}, with {} pass{} at each scale{}", format_size(test.image), test.passes,
              test.passes == 1 ? "" : "es", test.keeps_passes ? ", all kept until they are merged" : "");
}

std::string batch_premise(const PlanOutcome& outcome) {
  const std::string& key = outcome.premises.total_batch_key;
  if (key.empty()) return "";
  return strf("{} is the total over {} GPUs; if it is each one's, use --bind batch_per_gpu=KEY",
              in_quotes(key), outcome.answer.gpus.size());
}

std::string reason_in_words(const FrameworkReason& reason) {
  using enum FrameworkReason::Kind;
  switch (reason.kind) {
    case asked: return "as you asked";
    case trainers_own: return "the trainer is written in it";
    case installed: return "installed in the active Python";
    case newest: return "the newest that plan was checked against; name yours with --framework";
    case pinned: return "the trainer pins it; name yours with --framework";
    case pin_lacks_card:
      return strf("the trainer pins {}, which does not support the {}", reason.passed_over, reason.card);
    case pin_lacks_option:
      return strf("the trainer pins {}, which lacks what you asked for", reason.passed_over);
    case for_profile: return strf("this cuDNN says nothing about {}", reason.passed_over);
    case commands_own: break;
  }
  return "the command's own";
}

}  // namespace

std::vector<std::pair<std::string, std::string>> assumptions(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const Margin& margin = answer.assumed.margin;
  const Budget& budget = answer.gpus[0].memory.budget;
  const Premises& premises = outcome.premises;
  Strings model = {strf("{} parameters", format_count(answer.first_gpu.parameter_count))};
  for (const auto& [name, value] : premises.parameters) {
    if (!value.empty()) model.push_back(strf("{}={}", name, value));
  }
  Strings shapes;
  for (const std::vector<int64_t>& shape : premises.input_shapes) shapes.push_back(join(shape, "x"));
  std::vector<std::pair<std::string, std::string>> rows = {
      {"model", join(model, ", ")},
      {"launches", outcome.trial ? launches_premise(*outcome.trial) : ""},
      {"seen", outcome.trial ? seen_premise(*outcome.trial) : ""},
      {"compiled",
       outcome.trial && outcome.trial->is_compiled ? "by torch.compile, whose layers are not listed" : ""},
      {"sharded", outcome.trial && outcome.trial->is_sharded
                      ? "by FSDP, so weights, gradients and optimizer state are each GPU's shards, and what "
                        "it gathers is communication"
                      : ""},
      {"guard", premises.guard ? guard_in_words(*premises.guard) : ""},
      {"trainer", premises.trainer},
      {"input", join(shapes, " and ") +
                    (answer.gpus.size() > 1 && !outcome.trial ? " on the first GPU" : "") +
                    (premises.input_is_fixed ? "; the size is fixed, so no other was tried" : "")},
      {"batch", batch_premise(outcome)},
      {"loss", premises.assumed_loss},
      {"test", premises.test ? test_premise(*premises.test) : ""},
      {"ignored", printable(join(answer.ruling.ignored, ", "))},
      {"framework", strf("{} ({})", answer.assumed.framework, reason_in_words(premises.framework))},
      {"run", options_in_effect(outcome)},
      {"checkpoint", checkpoint_premise(outcome)},
      {"workspace", workspace_assumption(answer)},
      {"time", speed_premise(outcome)},
      {"margin", strf("{}{} of the {} {}", format_bytes(budget.margin_bytes),
                      margin.bytes ? "" : strf(", {:g}%", 100 * margin.fraction), format_bytes(budget.bytes),
                      budget.includes_context ? "that is free" : "that the allocator may take")}};
  std::erase_if(rows, [](const auto& row) { return row.second.empty(); });
  return rows;
}

std::string guard_in_words(const GuardFacts& guard) {
  const char* strength = guard.kind == GuardKind::preload
                             ? "which static programs and direct system calls get past"
                             : "enforced by the kernel";
  return strf("{}, {}, {} the network", name_of(guard.kind), strength,
              guard.allows_network ? "with" : "without");
}

}  // namespace plan
