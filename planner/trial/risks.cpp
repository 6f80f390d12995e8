#include "trial/risks.hpp"

#include <filesystem>

namespace plan {
namespace {

Finding sizes_from_data(const HookReport& report) {
  constexpr size_t kMostPlaces = 4;
  const std::vector<Location>& places = report.data_dependent;
  Strings others;
  for (size_t i = 1; i < std::min(places.size(), kMostPlaces); ++i)
    others.push_back(
        strf("{}:{}", std::filesystem::path(places[i].file).filename().string(), places[i].line));
  if (places.size() > kMostPlaces) others.push_back(strf("{} more", places.size() - kMostPlaces));
  return {
      FindingCode::data_dependent,
      strf("the size of a tensor here follows from the data or from the network's output{}. The trial saw a "
           "few batches and {}. Batches with more objects need more, and so does a trained detector; leave "
           "room for that with a larger --margin",
           others.empty() ? "" : strf(" (as at {})", printable(join(others, ", "))),
           report.is_simulated ? "noise in place of that output" : "the network at the start of training"),
      places[0]};
}

// The least by which memory rose from each batch to the next, after the first has set things up. Labels that
// happen to grow take more bytes, but no more blocks.
Bytes growth_bytes_of(const SeenEpoch& epoch) {
  const auto& held = epoch.held;
  if (held.size() < 4) return 0;
  Bytes least = limits::kTensorBytes;
  for (size_t i = 2; i < held.size(); ++i)
    least = std::min(least, held[i].first > held[i - 1].first ? held[i].second - held[i - 1].second : 0);
  return least;
}

std::optional<Finding> piling_up(const Attempt& attempt) {
  for (const SeenEpoch& epoch : attempt.lead.epochs) {
    const Bytes growth_bytes = growth_bytes_of(epoch);
    const int64_t unseen_batches = epoch.whole_batches + 1 - std::ssize(epoch.held);
    // Less than a tenth of the usual margin is lost in it.
    if (growth_bytes <= 0 || growth_bytes * unseen_batches <= Margin().of(attempt.gpus[0].budget.bytes) / 10)
      continue;
    return Finding{
        FindingCode::data_dependent,
        strf("memory rose by {} with each batch of this loop, and the trial cut it short. Its other {} "
             "batches would add {}, which is not counted. Keep results on the CPU, or try whole epochs "
             "with --steps {}",
             format_bytes(growth_bytes), unseen_batches, format_bytes(growth_bytes * unseen_batches),
             epoch.whole_batches),
        epoch.where};
  }
  return std::nullopt;
}

}  // namespace

Findings risks_of(const TrialJob& job, const Attempt& attempt) {
  const HookReport& lead = attempt.lead;
  Findings findings;
  if (!lead.data_dependent.empty()) findings.push_back(sizes_from_data(lead));
  if (lead.varying_input) {
    findings.push_back(
        {FindingCode::data_dependent,
         "the size of this input changed from step to step, and the trial saw only a few. A batch of "
         "larger images needs more; see more of them with --steps",
         *lead.varying_input});
  }
  if (const std::optional<Finding> growth = piling_up(attempt)) findings.push_back(*growth);
  if (attempt.trains() && !lead.has_validated) {
    findings.push_back(
        {FindingCode::no_validation,
         "the trial saw no validation after training, so its memory is not counted. If the script "
         "validates later, make it do so sooner for the trial, or raise --steps"});
  }
  if (attempt.trains() && lead.idle_optimizers > 0) {
    findings.push_back(
        {FindingCode::idle_optimizer,
         strf("{} of the command's {} optimizers took no step, so its state and its part of the "
              "training are not counted. If it starts later, make it start at once for the trial",
              lead.idle_optimizers, lead.optimizers)});
  }
  const int64_t images = attempt.images_in_step();
  const int64_t asked = attempt.setting.batch.value_or(images);
  if (images > 0 && images != asked && images != asked * std::ssize(attempt.gpus)) {
    findings.push_back(
        {FindingCode::unread_setting,
         strf("the command was given {}, but it seemed to take {} images at a time. Unless it splits "
              "or repeats its batch, check that it uses the value",
              describe(attempt.setting), images)});
  }
  const Size seen_size = lead.input();
  if (attempt.setting.input && seen_size != Size() && seen_size != *attempt.setting.input) {
    findings.push_back(
        {FindingCode::unread_setting,
         strf("the command was given {}, but its network got images of {}. Unless it crops or pads "
              "them, check that it uses the size",
              describe(attempt.setting), format_size(seen_size))});
  }
  if (attempt.gpus.size() < job.gpus.size()) {
    findings.push_back({FindingCode::fewer_gpus,
                        strf("the command used {} of the {} GPUs", attempt.gpus.size(), job.gpus.size())});
  }
  if (attempt.trains() && job.mode == Mode::infer)
    findings.push_back({FindingCode::unused_flag, "--mode infer was not used: the command trains"});
  return findings;
}

}  // namespace plan
