#include "report/wording.hpp"

#include "report/memory_words.hpp"
#include "schedule/framework.hpp"

namespace plan {
namespace {

// "8 on each GPU", or "split as 4 + 9 x 5".
std::string split_in_words(const Placement& placement) {
  const std::vector<int64_t>& chunks = placement.chunks;
  if (placement.is_level()) return strf("{} on each GPU", chunks[0]);
  constexpr ptrdiff_t kLongestSpeltOut = 3;
  Strings runs;
  for (auto run = chunks.begin(); run != chunks.end();) {
    auto end = std::find_if(run, chunks.end(), [&](int64_t chunk) { return chunk != *run; });
    if (end - run <= kLongestSpeltOut) end = run + 1;
    runs.push_back(end - run > 1 ? strf("{} x {}", end - run, *run) : std::to_string(*run));
    run = end;
  }
  return "split as " + join(runs, " + ");
}

std::string format_scales(const std::vector<double>& scales) {
  Strings texts;
  for (const double scale : scales) texts.push_back(format_number(scale));
  return join(texts, ", ");
}

// "8 x Tesla V100 SXM2 32GB"
std::string describe_gpus(const std::vector<GpuAnswer>& gpus) {
  Strings names;
  std::map<std::string, int> counts;
  for (const GpuAnswer& gpu : gpus) {
    if (counts[gpu.gpu.card.name]++ == 0) names.push_back(gpu.gpu.card.name);
  }
  for (std::string& name : names) name = strf("{} x {}", counts[name], name);
  return join(names, " + ");
}

std::string run_on_gpus(const PlanOutcome& outcome, Size input) {
  const Answer& answer = outcome.answer;
  const Placement& placement = answer.placement;
  // A trial may not see a batch or an image in what the command gives its network.
  const std::string run =
      strf("{}{}{} on {}", placement.total() > 0 ? std::to_string(placement.total()) : "as given",
           placement.chunks.size() > 1 ? strf(" ({})", split_in_words(placement)) : "",
           input == Size() ? "" : " at " + format_size(input), describe_gpus(answer.gpus));
  const char* mode = answer.assumed.run.mode == Mode::infer ? " in inference" : "";
  if (outcome.trial) return strf("{}{}{}", run, outcome.trial->is_simulated ? " (simulated)" : "", mode);
  const size_t added = answer.checkpoint.added_blocks.size();
  return strf("{}, for {}{}{}", run, answer.assumed.model, mode,
              added == 0 ? "" : strf(" with {} block{} recomputed", added, added == 1 ? "" : "s"));
}

Size asked_input(const Answer& answer) {
  const std::optional<Stated<Size>> stated = claims_of(answer.goal).input;
  return stated ? stated->value : answer.placement.largest_input();
}

std::string check_headline(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const auto count_faults = [](const Findings& findings) {
    return std::count_if(findings.begin(), findings.end(),
                         [](const Finding& finding) { return finding.severity == Severity::fault; });
  };
  const auto faults = count_faults(outcome.findings);
  const bool is_all = faults == count_faults(answer.findings);
  if (is_all && answer.obstacle == Obstacle::margin)
    return strf("This config should run {}, but it leaves less than the safety margin.",
                answer.assumed.model);
  if (is_all && answer.obstacle == Obstacle::validation)
    return strf("This config trains {}, but it runs out of memory in validation.", answer.assumed.model);
  return strf("This config will not run {}: {} fault{}.", answer.assumed.model, faults,
              faults == 1 ? "" : "s");
}

std::string scales_headline(const Answer& answer, const std::vector<double>& kept) {
  const std::string what =
      strf("{} with {} images on {}", answer.assumed.model,
           format_size(answer.placement.image.value_or(Size())), describe_gpus(answer.gpus));
  if (!kept.empty()) return strf("Test scales that fit: {}, for {}.", format_scales(kept), what);
  return strf("None of these test scales {} {}.",
              answer.obstacle == Obstacle::margin ? "leaves the safety margin for" : "fits", what);
}

const char* verdict_on(const Answer& answer) {
  switch (answer.obstacle) {
    case Obstacle::none: return answer.answers<LargestInput>() ? "Largest input" : "Fits";
    case Obstacle::margin: return "Leaves less than the safety margin";
    case Obstacle::validation: return "Trains, but does not fit in validation";
    case Obstacle::rule: return "Cannot run";
    case Obstacle::input_size: return "Illegal input size";
    case Obstacle::memory: break;
  }
  if (answer.answers<LargestInput>()) return "Does not fit at any input size";
  return answer.answers<LargestBatch>() ? "Does not fit even with the smallest batch" : "Does not fit";
}

std::string verdict(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const std::string run = run_on_gpus(outcome, asked_input(answer));
  if (has_code(outcome.findings, FindingCode::device_fault))
    return strf("Failed on the card: batch {}.", run);
  if (answer.answers<Check>() && !outcome.fits) return check_headline(outcome);
  if (answer.scales) return scales_headline(answer, answer.scales->kept);
  if (answer.answers<LargestBatch>() && answer.fits()) return strf("Largest batch: {}.", run);
  return strf("{}: batch {}.", verdict_on(answer), run);
}

std::string up_to(const LargestScale& largest) {
  return largest.unbounded ? "any scale"
         : largest.scale   ? "scales up to " + format_number(*largest.scale)
                           : "no scale either";
}

std::string about_largest_scale(const Answer& answer, const ScalesAnswer& scales) {
  const LargestScale& largest = scales.largest;
  if (largest.unbounded) return "Any scale fits, since the image is cut into tiles of one size.";
  const std::optional<LargestScale>& without = scales.largest_without_autotune;
  const std::string switching_off =
      !without || (!without->unbounded && without->scale <= largest.scale)
          ? ""
          : strf("autotuning off ({}) allows {}",
                 parse_framework(answer.assumed.framework).autotune_off_line(), up_to(*without));
  const double top = scales.kept.empty() ? 0 : std::ranges::max(scales.kept);
  // Such a framework does not guard its autotuning, so the largest scale stops where that may fail.
  if (top > largest.scale.value_or(0) && answer.assumed.run.behaviours.autotunes_outside_pool &&
      !switching_off.empty()) {
    return strf("The tensors fit at {}, but cuDNN's autotuning may fail {}, and switching {}.",
                format_number(top), largest.scale ? "above " + format_number(*largest.scale) : "at any scale",
                switching_off);
  }
  return (largest.scale ? strf("The largest scale that fits is {}.", format_number(*largest.scale))
                        : "No scale fits.") +
         (switching_off.empty() ? "" : strf(" Switching {}.", switching_off));
}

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
  return strf("{}the most allocated was: {}", trial.steps > 0 ? strf("in {} steps, ", trial.steps) : "",
              join(peaks, ", "));
}

}  // namespace

std::string headline(const PlanOutcome& outcome) {
  const auto unread =
      std::count_if(outcome.findings.begin(), outcome.findings.end(), [](const Finding& finding) {
        return finding.code == FindingCode::unread_setting && finding.severity == Severity::risk;
      });
  if (unread == 0) return verdict(outcome);
  return strf("{} This verdict depends on {} that plan did not use, listed below.", verdict(outcome),
              unread == 1 ? "a setting" : "settings");
}

Strings further_answers(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  Strings sentences;
  if (answer.obstacle == Obstacle::input_size) {
    sentences.push_back(strf("The figures below are for {}, the nearest size that the network takes.",
                             format_size(answer.placement.inputs[0])));
  }
  sentences.push_back(need_against_card(outcome));
  if (outcome.trial &&
      outcome.trial->setting.batch.value_or(answer.placement.total()) != answer.placement.total()) {
    sentences.push_back(
        strf("The command takes the batch of one GPU, which is {}.", answer.placement.chunks[0]));
  }
  if (answer.scales) sentences.push_back(about_largest_scale(answer, *answer.scales));
  if (answer.cost && !answer.placement.image) {
    sentences.push_back(strf("{} {} whatever the batch, and each image adds {}.",
                             answer.gpus.size() > 1 ? "On the first GPU, the job takes" : "The job takes",
                             format_bytes(answer.cost->fixed_bytes),
                             format_bytes(answer.cost->per_image_bytes)));
  }
  if (answer.largest_input) {
    sentences.push_back(strf("With a batch of only {} on one GPU, the input could be as large as {}.",
                             answer.largest_input->batch, format_size(answer.largest_input->input)));
  }
  for (const GpuGroup& group : outcome.rehearsals.empty() ? std::vector<GpuGroup>() : gpu_groups(answer)) {
    const Rehearsal& rehearsal = outcome.rehearsals.at(group.gpu - answer.gpus.data());
    sentences.push_back(strf(
        "Rehearsed on {} with {} to spare{}. A rehearsal does not load the framework itself, so the margin "
        "is still kept.",
        group.label, format_bytes(rehearsal.spare_bytes), rehearsal.ran_layers ? "" : " (allocations only)"));
  }
  return sentences;
}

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
      {"guard", premises.guard ? guard_in_words(*premises.guard) : ""},
      {"trainer", premises.trainer},
      {"input",
       join(shapes, " and ") + (answer.gpus.size() > 1 && !outcome.trial ? " on the first GPU" : "")},
      {"batch", premises.batch},
      {"loss", premises.assumed_loss},
      {"test", premises.test},
      {"framework", strf("{} ({})", answer.assumed.framework, outcome.framework_reason)},
      {"run", options_in_effect(outcome)},
      {"checkpoint", checkpoint_premise(outcome)},
      {"workspace", workspace_assumption(answer)},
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

std::string as_sentence(const std::string& message) {
  const std::string first_word = message.substr(0, message.find_first_of(" ,"));
  const bool is_plain_word =
      first_word != "plan" && std::ranges::all_of(first_word, [](char c) { return c >= 'a' && c <= 'z'; });
  return (is_plain_word ? capitalized(message) : message) + ".";
}

}  // namespace plan
