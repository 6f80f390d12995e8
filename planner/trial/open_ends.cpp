#include "trial/open_ends.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "trial/piles.hpp"

namespace plan {
namespace {

bool batch_differs(const Attempt& attempt) {
  const int64_t images = attempt.images_in_step();
  const int64_t asked = attempt.setting.batch.value_or(images);
  return images > 0 && images != asked && images != asked * std::ssize(attempt.gpus);
}

bool size_differs(const Attempt& attempt) {
  const Size seen = attempt.lead.input;
  const Size asked = attempt.setting.input.value_or(seen);
  // Networks pad to their stride.
  return seen != Size() && std::ranges::none_of(std::array{1, 8, 16, 32}, [&](int stride) {
           // A clip's length is no side of the size that was asked for.
           const int64_t depth = asked.is_volume() ? round_up(asked.depth, stride) : seen.depth;
           return seen == Size{round_up(asked.height, stride), round_up(asked.width, stride), depth};
         });
}

// A script that splits or repeats its batch, or crops its images, gives its network a fixed share of the
// value.
template <class Asked, class Got>
bool follows_value(const TriedSetting& own, const std::vector<TriedSetting>& others, Asked asked, Got got) {
  constexpr double kRoundingShare = 0.02;
  return std::ranges::any_of(others, [&](const TriedSetting& other) {
    const double expected = static_cast<double>(got(own) * asked(other)) / static_cast<double>(asked(own));
    return other.fits && got(other) != got(own) &&
           std::abs(static_cast<double>(got(other)) - expected) <= kRoundingShare * expected;
  });
}

// One that applies the value inside its network shows it only in this way.
template <class Asked>
bool runs_out_at_larger(const TriedSetting& own, const std::vector<TriedSetting>& others, Asked asked) {
  return std::ranges::any_of(
      others, [&](const TriedSetting& other) { return !other.fits && asked(other) > asked(own); });
}

bool takes_batch(const TriedSetting& own, const std::vector<TriedSetting>& others) {
  const auto asked = [](const TriedSetting& tried) { return tried.setting.batch.value_or(0); };
  return follows_value(own, others, asked, std::mem_fn(&TriedSetting::images)) ||
         runs_out_at_larger(own, others, asked);
}

// Where one side reaches the network, running out at a larger size says nothing of the others.
bool takes_size(const TriedSetting& own, const std::vector<TriedSetting>& others) {
  const auto asked_side = [](int64_t Size::*side) {
    return [side](const TriedSetting& tried) { return tried.setting.input.value_or(Size()).*side; };
  };
  const auto is_taken = [&](int64_t Size::*side) {
    const auto asked = asked_side(side);
    const auto got = [&](const TriedSetting& tried) { return tried.input.*side; };
    return asked(own) == got(own) || follows_value(own, others, asked, got);
  };
  std::vector<int64_t Size::*> sides = {&Size::height, &Size::width};
  if (own.setting.input.value_or(Size()).is_volume()) sides.push_back(&Size::depth);
  return std::ranges::any_of(sides, is_taken) ? std::ranges::all_of(sides, is_taken)
                                              : runs_out_at_larger(own, others, asked_side(&Size::height));
}

void add_values_not_taken(const Attempt& attempt, const std::vector<TriedSetting>& others,
                          Findings& findings) {
  const TriedSetting own{attempt.setting, true, attempt.images_in_step(), attempt.lead.input};
  if (batch_differs(attempt) && !takes_batch(own, others))
    findings.emplace_back(BatchNotTaken{own.setting, own.images});
  if (size_differs(attempt) && !takes_size(own, others))
    findings.emplace_back(SizeNotTaken{own.setting, own.input});
}

// The risk is that these double.
Bytes data_bytes_of(const Attempt& attempt) {
  Bytes most = 0;
  for (const auto& [phase, peak] : attempt.gpus[0].use.tensor_peaks)
    most = std::max(most, peak.growing_bytes);
  return most;
}

void add_sizes_from_data(const Attempt& attempt, Findings& findings) {
  const HookReport& lead = attempt.lead;
  if (const std::vector<Location>& places = lead.data_dependent; !places.empty())
    findings.emplace_back(
        SizesFromData{{places.begin() + 1, places.end()}, lead.is_simulated, data_bytes_of(attempt)},
        places[0]);
  if (lead.varying_input) findings.emplace_back(VaryingInput{data_bytes_of(attempt)}, *lead.varying_input);
}

void add_cut_offs(const TrialJob& job, const Attempt& attempt, Findings& findings) {
  // Twice the steps of ImageNet's usual 90 epochs at a batch of 256.
  constexpr int64_t kLongestLikelyRun = 1'000'000;
  const HookReport& lead = attempt.lead;
  if (lead.rise) {
    const UsedGpu& gpu = attempt.gpus[0];
    const int64_t room_for =
        std::max<Bytes>(gpu.budget.capacity(Budget::kSteps - 1) - gpu.use.memory.peak.in_use_bytes(), 0) /
        lead.rise->bytes;
    const bool counts_calls = lead.calls_cut_off > 0;
    if (room_for < kLongestLikelyRun)
      findings.emplace_back(
          StillRising{lead.rise->bytes, counts_calls ? lead.calls_cut_off : lead.backward_passes,
                      counts_calls, room_for},
          lead.rise->where);
  }
  if (lead.calls_cut_off > 0 && first_of<StillRising>(findings) == nullptr)
    findings.emplace_back(CallsCutOff{lead.calls_cut_off, attempt.trains()});
  if (job.epoch_batches < kLeastBatchesForPile && std::ranges::any_of(lead.epochs, &SeenEpoch::was_cut_short))
    findings.emplace_back(PassTooShort{job.epoch_batches, kLeastBatchesForPile});
}

// Of a script that ran to its own end with nothing cut short, there is no more to see.
void add_unseen_training(const Attempt& attempt, Findings& findings) {
  const HookReport& lead = attempt.lead;
  const bool is_whole = lead.ending == HookEnding::ended && !lead.was_pushed_on &&
                        std::ranges::none_of(lead.epochs, &SeenEpoch::was_cut_short);
  if (!lead.has_validated && lead.unreached_validation && !is_whole) {
    findings.emplace_back(ValidationNotReached{lead.unreached_validation->is_loader, lead.backward_passes},
                          lead.unreached_validation->where);
  } else if (!lead.has_validated) {
    findings.emplace_back(NoValidation{});
  }
  if (lead.idle_optimizers > 0 && (!is_whole || lead.idle_optimizers == lead.optimizers))
    findings.emplace_back(IdleOptimizer{lead.idle_optimizers, lead.optimizers, lead.backward_passes});
}

}  // namespace

bool seems_to_differ(const Attempt& attempt) { return batch_differs(attempt) || size_differs(attempt); }

Findings open_ends_of(const TrialJob& job, const Attempt& attempt, const std::vector<TriedSetting>& others) {
  Findings findings;
  for (const UsedGpu& used : attempt.gpus) {
    const Strings& built = attempt.lead.architectures;
    if (built.empty() || has_kernels_for(used.gpu.card, built)) continue;
    findings.emplace_back(NoKernels{"pytorch-" + attempt.lead.pytorch_version, used.gpu.card, built, true});
    break;
  }
  if (attempt.trains() && job.mode == Mode::infer)
    findings.emplace_back(UnusedFlag{"--mode infer", UnusedFlag::Reason::command_trains});
  if (!attempt.fits()) return findings;  // It ended before the rest could show.

  add_values_not_taken(attempt, others, findings);
  add_sizes_from_data(attempt, findings);
  add_cut_offs(job, attempt, findings);
  if (attempt.trains()) add_unseen_training(attempt, findings);
  if (attempt.gpus.size() < job.gpus.size())
    findings.emplace_back(CommandUsesFewerGpus{std::ssize(attempt.gpus), std::ssize(job.gpus)});
  if (!attempt.refused_places.empty()) findings.emplace_back(KeptFromNetwork{attempt.refused_places});
  return findings;
}

}  // namespace plan
