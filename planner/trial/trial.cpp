#include "trial/trial.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "answer/findings/trial.hpp"
#include "trial/command.hpp"
#include "trial/evidence.hpp"
#include "trial/launcher.hpp"
#include "trial/open_ends.hpp"
#include "trial/probing.hpp"

namespace plan {
namespace {

// Batch norm refuses a single image.
constexpr int64_t kFirstImagesOnGpu = 2;
// Above the usual lengths of a queue of batches, and the usual steps between two moves to the CPU.
constexpr int64_t kBatchesToConfirmPile = 64;

std::vector<Load> loads_of(const Attempt& attempt) {
  std::vector<Load> loads;
  for (const UsedGpu& gpu : attempt.gpus) {
    for (const auto& [phase, peak] : gpu.use.tensor_peaks)
      loads.push_back({peak.bytes, peak.growing_bytes, gpu.budget.capacity(0)});
  }
  return loads;
}

double work_of(const Setting& setting) {
  const Size input = setting.input.value_or(Size{1, 1});
  return static_cast<double>(setting.batch.value_or(1)) * static_cast<double>(input.height * input.width);
}

// Labels make memory vary a little by themselves, so where the work has clearly grown, memory must have too.
bool has_grown(const Attempt& before, const Attempt& after) {
  const double least_ratio = work_of(after.setting) >= 2 * work_of(before.setting) ? 1.2 : 1;
  const std::vector<Load> first = loads_of(before);
  const std::vector<Load> second = loads_of(after);
  return !std::equal(first.begin(), first.end(), second.begin(), second.end(),
                     [&](const Load& a, const Load& b) {
                       return least_ratio > 1 ? b.growing_bytes <= scaled_by(a.growing_bytes, least_ratio)
                                              : a.bytes == b.bytes;
                     });
}

template <class T>
std::optional<T> value_of(const std::optional<Stated<T>>& stated) {
  return stated ? std::optional(stated->value) : std::nullopt;
}

class Trial {
 public:
  explicit Trial(const TrialJob& job)
      : job_(job),
        launcher_(job),
        options_{.uses_nccl = job.gpus.size() > 1, .epoch_batches = job.epoch_batches} {}

  TrialEvidence run(const Goal& goal, const SizeRule& sizes) {
    const Claims claims = claims_of(goal);
    Setting given{.batch = value_of(claims.batch), .input = value_of(claims.input)};
    if (const auto* batch = std::get_if<LargestBatch>(&goal)) {
      search_batch(given, batch->limits);
    } else if (const auto* input = std::get_if<LargestInput>(&goal)) {
      search_side(given, input->proportions, sizes);
    } else {
      best_ = launch(given);
    }
    const Attempt& attempt = best_.value();
    const bool has_only_margin_missing = !attempt.fits() && runs_without_margin(attempt);
    TrialEvidence result = evidence_of(job_, goal, attempt, has_only_margin_missing);
    if (attempt.fits() && tried_.size() == 1 && seems_to_differ(attempt)) launch_half_of(attempt.setting);
    InterruptWatch::throw_if_interrupted();
    Evidence& evidence = result.evidence;
    append(evidence.findings, open_ends_of(job_, attempt, tried_));
    append(evidence.findings, findings_);
    append(evidence.findings, launcher_.findings());
    evidence.cost = cost_;
    if (attempt.fits()) evidence.next_batch = next_batch_;
    result.facts.launches = launcher_.launches();
    result.facts.tried = tried_;
    result.facts.log_path = launcher_.log_path();
    result.facts.guard = launcher_.guard();
    return result;
  }

 private:
  Attempt launch_with(const Setting& setting, const LaunchOptions& options) {
    Attempt attempt = attempt_from(job_, setting, launcher_.launch(setting, options), options);
    attempt.refused_places = launcher_.refused_places();
    job_.on_progress(attempt.fits() ? strf("  It ran, with tensors of up to {}.",
                                           format_bytes(attempt.gpus[0].use.memory.peak_tensor_bytes))
                                    : "  It does not fit.");
    return attempt;
  }

  // Takes what `changed` shows, now and in later launches, if it bears out the reason for the change.
  void reconsider(Attempt& attempt, const LaunchOptions& changed, bool (*is_borne_out)(const Attempt&)) {
    Attempt again = launch_with(attempt.setting, changed);
    if (!is_borne_out(again)) return;
    attempt = std::move(again);
    options_ = changed;
  }

  Attempt launch(const Setting& setting) {
    // Once a launch has waited for validation in vain, the others need not.
    options_.awaits_validation = !best_ || !best_->fits() || best_->lead.has_validated;
    Attempt attempt = launch_with(setting, options_);
    if (options_.uses_nccl && attempt.gpus.size() == 1 && tried_.empty()) {
      LaunchOptions alone = options_;
      alone.uses_nccl = false;
      reconsider(attempt, alone, [](const Attempt& again) { return again.gpus.size() == 1; });
    }
    // What looks like a pile in a few batches may be a queue, or be moved to the CPU every so often.
    if (attempt.is_short_by_a_pile() && options_.epoch_batches < kBatchesToConfirmPile &&
        !std::exchange(has_looked_longer_, true)) {
      LaunchOptions longer = options_;
      longer.epoch_batches = kBatchesToConfirmPile;
      reconsider(attempt, longer, [](const Attempt& again) { return !again.is_short_by_a_pile(); });
    }
    tried_.push_back({.setting = setting,
                      .fits = attempt.fits(),
                      .images = attempt.images_in_step(),
                      .input = attempt.lead.input(),
                      .short_in = attempt.fits() ? Phase::setup : short_phase_of(*attempt.short_gpu()),
                      .met_index_limit = attempt.lead.ending == HookEnding::index_limit});
    return attempt;
  }

  // To see whether the network's input follows the values. A script that refuses the half shows nothing.
  void launch_half_of(Setting setting) {
    if (setting.batch) setting.batch = *setting.batch > 1 ? *setting.batch / 2 : 2;
    if (setting.input)
      setting.input = Size{ceil_div(setting.input->height, 2), ceil_div(setting.input->width, 2)};
    try {
      launch(setting);
    } catch (const CommandFailure&) {
      job_.on_progress("  It failed.");
    }
  }

  bool runs_without_margin(const Attempt& attempt) {
    const UsedGpu& gpu = *attempt.short_gpu();
    const Bytes whole_bytes = gpu.budget.capacity(Budget::kSteps - 1);
    if (gpu.budget.margin_bytes == 0 || attempt.lead.ending == HookEnding::index_limit ||
        std::max(gpu.whole_pass_bytes, gpu.use.last_allocated_bytes + gpu.use.last_refused_bytes) >
            whole_bytes)
      return false;
    LaunchOptions without = options_;
    without.keeps_margin = false;
    return launch_with(attempt.setting, without).fits();
  }

  // `learn` may narrow the ladder after a launch that fits, and says whether that launch counts.
  void search(Ladder& ladder, int64_t first, const std::function<Setting(int64_t)>& setting_for,
              const std::function<bool(const Attempt&)>& learn) {
    std::vector<Probe> probes;
    for (std::optional<int64_t> value = first; value;
         value = next_value(ladder, probes, launcher_.launches())) {
      std::optional<Attempt> attempt = launch_in_search(setting_for(*value));
      if (!attempt) return;
      if (attempt->fits() && !learn(*attempt)) continue;
      probes.push_back({*value, attempt->fits(), loads_of(*attempt)});
      if (attempt->fits() || !best_ || !best_->fits()) best_ = std::move(attempt);
    }
  }

  // Nothing where a smaller setting than one that ran out of memory is refused by the script itself.
  std::optional<Attempt> launch_in_search(const Setting& setting) {
    try {
      Attempt attempt = launch(setting);
      if (attempt.fits() && best_ && best_->fits() && !has_grown(*best_, attempt)) refuse_as_ignored(setting);
      return attempt;
    } catch (const CommandFailure& failure) {
      if (!best_) throw;
      if (!best_->fits()) return std::nullopt;
      throw InputError(
          strf("{}\nIt did run with {}. If the command takes only some values, see --max-batch and "
               "--multiple-of",
               failure.what(), describe(best_->setting)));
    }
  }

  [[noreturn]] void refuse_as_ignored(const Setting& setting) const {
    throw InputError(
        strf("the command takes much the same memory with {} as with {}, so it does not seem to use "
             "that value. Check where it goes{}, and that the data is enough for it",
             describe(setting), describe(best_.value().setting),
             job_.config_bytes ? " (--bind names the config's key)" : ""));
  }

  void search_batch(const Setting& given, const BatchLimits& limits) {
    Ladder ladder{.least = limits.multiple_of, .step = limits.multiple_of, .most = limits.most};
    const int64_t first = ladder.at_least(static_cast<double>(kFirstImagesOnGpu * std::ssize(job_.gpus)));
    search(
        ladder, first,
        [&](int64_t batch) {
          return Setting{batch, given.input};
        },
        [&](const Attempt& attempt) { return learn_of_batches(attempt, ladder); });
    if (!best_ || !best_->fits()) return;
    next_batch_ = next_above(best_->setting.batch.value_or(0), ladder, limits);
    if (next_batch_->barrier == NextBatch::Barrier::data)
      findings_.emplace_back(DataTooSmall{best_->setting});
  }

  NextBatch next_above(int64_t batch, const Ladder& ladder, const BatchLimits& limits) const {
    using Barrier = NextBatch::Barrier;
    const TriedSetting* least = nullptr;
    for (const TriedSetting& tried : tried_) {
      if (!tried.fits && tried.setting.batch > batch &&
          (least == nullptr || tried.setting.batch < least->setting.batch))
        least = &tried;
    }
    if (batch >= ladder.at_most(HUGE_VAL))
      return {.barrier = ladder.most < limits.most ? Barrier::data : Barrier::max_batch,
              .batch = batch + ladder.step};
    if (least == nullptr) return {.barrier = Barrier::untried, .batch = batch + ladder.step};
    return {.barrier = least->met_index_limit ? Barrier::index_limit : Barrier::memory,
            .batch = least->setting.batch.value_or(0),
            .phase = least->short_in};
  }

  // The first launch that fits shows what the value counts. From then on, a batch that comes out smaller than
  // it was asked to be, for want of data, says nothing about that value.
  bool learn_of_batches(const Attempt& attempt, Ladder& ladder) {
    const int64_t batch = attempt.setting.batch.value_or(1);
    const int64_t images = attempt.images_in_step();
    if (!best_ || !best_->fits()) {
      require_enough_data(attempt);
      images_for_each_ = images % batch == 0 ? images / batch : 0;
      const int64_t even_step = std::lcm(ladder.step, std::ssize(attempt.gpus));
      if (images_for_each_ == 1 && even_step <= ladder.most) ladder.least = ladder.step = even_step;
      if (images_for_each_ > 0 && attempt.lead.images_in_epoch)
        ladder.most =
            std::min(ladder.most, *attempt.lead.images_in_epoch * attempt.lead.processes / images_for_each_);
      return true;
    }
    if (images < batch * images_for_each_) {
      if (images <= best_->images_in_step()) refuse_as_ignored(attempt.setting);
      ladder.most = images / images_for_each_;
      tried_.pop_back();
      return false;
    }
    const Bytes bytes = attempt.gpus[0].use.memory.peak_tensor_bytes;
    const int64_t chunk = placement_of(attempt).chunks[0];
    const Bytes each = (bytes - best_->gpus[0].use.memory.peak_tensor_bytes) /
                       std::max<int64_t>(chunk - placement_of(*best_).chunks[0], 1);
    if (!cost_ || batch > 2 * best_->setting.batch.value_or(0))
      cost_ = {std::max<Bytes>(bytes - each * chunk, 0) + attempt.gpus[0].budget.context_bytes, each};
    return true;
  }

  void search_side(const Setting& given, Size like, const SizeRule& sizes) {
    Ladder ladder{.least = sizes.side_at(1),
                  .step = sizes.side_at(2) - sizes.side_at(1),
                  .most = limits::kSide,
                  .power = 2};
    const auto setting_for = [&](int64_t height) {
      const int64_t width =
          ladder.at_most(static_cast<double>(height * like.width) / static_cast<double>(like.height));
      return Setting{given.batch, Size{height, width}};
    };
    search(ladder, ladder.at_most(static_cast<double>(like.height)), setting_for,
           [](const Attempt& /*attempt*/) { return true; });
  }

  const TrialJob& job_;
  Launcher launcher_;
  LaunchOptions options_;
  bool has_looked_longer_ = false;
  std::optional<Attempt> best_;  // The largest that fits, or else the smallest that does not.
  std::vector<TriedSetting> tried_;
  Findings findings_;
  std::optional<CostLine> cost_;
  std::optional<NextBatch> next_batch_;
  // In one step, for each unit of the batch's value; 0 where that is not known.
  int64_t images_for_each_ = 0;
};

}  // namespace

TrialEvidence run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes) {
  require_triable(job.command);
  return Trial(job).run(goal, sizes);
}

}  // namespace plan
