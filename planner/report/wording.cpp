#include "report/wording.hpp"

#include "answer/findings/machine.hpp"
#include "answer/findings/memory.hpp"
#include "report/findings/phrases.hpp"
#include "report/memory_words.hpp"
#include "report/speed_words.hpp"
#include "schedule/framework.hpp"

namespace plan {
namespace {

// "8 on each GPU", or "split as 4 + 9 x 5".
std::string split_in_words(const Placement& placement) {
  return placement.is_level() ? strf("{} on each GPU", placement.chunks[0])
                              : "split as " + chunks_in_words(placement.chunks);
}

std::string format_scales(const std::vector<double>& scales) {
  Strings texts;
  for (const double scale : scales) texts.push_back(format_number(scale));
  return join(texts, ", ");
}

std::string describe_gpus(const std::vector<GpuAnswer>& gpus) {
  Strings names;
  for (const GpuAnswer& gpu : gpus) names.push_back(gpu.gpu.card.name);
  return cards_in_words(names);
}

// A clip or a sequence is more than its sides and channels, or has none.
std::string input_in_words(const PlanOutcome& outcome, Size input) {
  const std::vector<int64_t> sample = outcome.trial ? outcome.trial->sample_shape : std::vector<int64_t>();
  if (sample.size() > (input == Size() ? 0 : input.sides().size() + 1))
    return " of shape " + join(sample, "x");
  return input == Size() ? "" : " at " + format_size(input);
}

std::string run_on_gpus(const PlanOutcome& outcome, Size input) {
  const Answer& answer = outcome.answer;
  const Placement& placement = answer.placement;
  // A trial may not see a batch or an image in what the command gives its network.
  const std::string run =
      strf("{}{}{} on {}", placement.total() > 0 ? std::to_string(placement.total()) : "as given",
           placement.chunks.size() > 1 ? strf(" ({})", split_in_words(placement)) : "",
           input_in_words(outcome, input), describe_gpus(answer.gpus));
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
  const Findings& findings = answer.ruling.findings;
  const int64_t faults = count_of(findings, Severity::fault);
  const bool is_all = std::ranges::none_of(findings, [](const Finding& finding) {
    return finding.severity() == Severity::fault && finding.as<ShortInReplay>() == nullptr;
  });
  if (is_all && answer.ruling.obstacle == Obstacle::margin)
    return strf("This config should run {}, but it leaves less than the safety margin.",
                answer.assumed.model);
  if (is_all && answer.ruling.obstacle == Obstacle::validation)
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
              answer.ruling.obstacle == Obstacle::margin ? "leaves the safety margin for" : "fits", what);
}

const char* verdict_on(const Answer& answer) {
  switch (answer.ruling.obstacle) {
    case Obstacle::none: return "Fits";
    case Obstacle::margin: return "Leaves less than the safety margin";
    case Obstacle::validation: return "Trains, but does not fit in validation";
    case Obstacle::rule: return "Cannot run";
    case Obstacle::input_size: return "Illegal input size";
    case Obstacle::memory: break;
  }
  if (answer.answers<LargestInput>() && first_of<FixedInput>(answer.ruling.findings) == nullptr)
    return "Does not fit at any input size";
  return answer.answers<LargestBatch>() ? "Does not fit even with the smallest batch" : "Does not fit";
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

std::string about_next_batch(const PlanOutcome& outcome, const NextBatch& next) {
  using enum NextBatch::Barrier;

  const std::string batch = strf("A batch of {}", next.batch);
  switch (next.barrier) {
    case max_batch: return "The search went no higher because of --max-batch.";
    case data: return "";  // A finding says so.
    case untried:
      return strf("The search ended here, and a slightly larger batch may fit; try --batch {}.", next.batch);
    case tensors:
      return strf(
          "{} would need at least {}, which {}.", batch, format_bytes(next.tensor_bytes),
          next.tensor_bytes > next.budget_bytes ? "is more than there is" : "leaves less than the margin");
    case margin: return batch + " should run, but not with the margin held back.";
    case index_limit:
      return batch + " would make a tensor too large for a kernel to index, however much memory there is.";
    case memory: break;
  }
  if (!outcome.trial) {
    return strf(
        "{} has room for its tensors, but runs out in {}, counting cuDNN's workspace and the gaps between "
        "them.",
        batch, phase_in_words(next.phase));
  }
  return strf("{} was tried, and is short of memory in {}{}.", batch, phase_in_words(next.phase),
              next.batch > outcome.trial->setting.batch.value_or(0) + 1 ? "; none between was tried" : "");
}

std::string not_established(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  const int64_t doubts = count_of(answer.ruling.findings, Severity::doubt);
  const std::string what =
      answer.scales ? strf("test scales {}, for {}", format_scales(answer.scales->kept), answer.assumed.model)
                    : "batch " + run_on_gpus(outcome, asked_input(answer));
  return strf("Not established: {}. That fits as judged, but there {} about the job.", what,
              doubts == 1 ? "is a doubt" : strf("are {} doubts", doubts));
}

}  // namespace

std::string headline(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  if (answer.ruling.verdict == Verdict::not_established) return not_established(outcome);
  const std::string run = run_on_gpus(outcome, asked_input(answer));
  if (first_of<FailedOnCard>(answer.ruling.findings) != nullptr)
    return strf("Failed on the card: batch {}.", run);
  if (answer.answers<Check>() && !answer.fits()) return check_headline(outcome);
  if (answer.scales) return scales_headline(answer, answer.scales->kept);
  if (answer.answers<LargestBatch>() && answer.fits())
    return strf(
        "{}: {}.",
        preference_of(answer.goal) == Preference::speed ? "Batch for the most speed" : "Largest batch", run);
  const bool is_largest_input =
      answer.fits() && answer.answers<LargestInput>() && !outcome.premises.input_is_fixed;
  return strf("{}: batch {}.", is_largest_input ? "Largest input" : verdict_on(answer), run);
}

Strings further_answers(const PlanOutcome& outcome) {
  const Answer& answer = outcome.answer;
  Strings sentences;
  if (answer.ruling.obstacle == Obstacle::input_size) {
    sentences.push_back(strf("The figures below are for {}, the nearest size that the network takes.",
                             format_size(answer.placement.inputs[0])));
  }
  sentences.push_back(need_against_card(outcome));
  if (answer.next_batch) sentences.push_back(about_next_batch(outcome, *answer.next_batch));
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
  if (answer.largest_input && answer.largest_input->batch == answer.placement.total()) {
    sentences.push_back(strf("With a batch of only {} on one GPU, the input could be as large as {}.",
                             answer.largest_input->batch, format_size(answer.largest_input->input)));
  }
  sentences.push_back(about_speed(outcome));
  std::erase(sentences, "");
  for (const GpuGroup& group : outcome.rehearsals.empty() ? std::vector<GpuGroup>() : gpu_groups(answer)) {
    const Rehearsal& rehearsal = outcome.rehearsals.at(group.gpu - answer.gpus.data());
    sentences.push_back(strf(
        "Rehearsed on {} with {} to spare{}. A rehearsal does not load the framework itself, so the margin "
        "is still kept.",
        group.label, format_bytes(rehearsal.spare_bytes), rehearsal.ran_layers ? "" : " (allocations only)"));
  }
  return sentences;
}

std::string chunks_in_words(const std::vector<int64_t>& chunks) {
  constexpr ptrdiff_t kLongestSpeltOut = 3;
  Strings runs;
  for (auto run = chunks.begin(); run != chunks.end();) {
    auto end = std::find_if(run, chunks.end(), [&](int64_t chunk) { return chunk != *run; });
    if (end - run <= kLongestSpeltOut) end = run + 1;
    runs.push_back(end - run > 1 ? strf("{} x {}", end - run, *run) : std::to_string(*run));
    run = end;
  }
  return join(runs, " + ");
}

std::string as_sentence(const std::string& message) {
  const std::string first_word = message.substr(0, message.find_first_of(" ,"));
  const bool is_plain_word =
      first_word != "plan" && std::ranges::all_of(first_word, [](char c) { return c >= 'a' && c <= 'z'; });
  return (is_plain_word ? capitalized(message) : message) + ".";
}

}  // namespace plan
