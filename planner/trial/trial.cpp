#include "trial/trial.hpp"

#include <cmath>
#include <numeric>

#include "trial/command.hpp"
#include "trial/launcher.hpp"
#include "trial/probing.hpp"
#include "trial/verdict.hpp"

namespace plan {
namespace {

// Batch norm refuses a single image.
constexpr int64_t kFirstImagesOnGpu = 2;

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
  explicit Trial(const TrialJob& job) : job_(job), launcher_(job) {}

  TrialAnswer answer(const Goal& goal, const SizeRule& sizes) {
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
    const bool runs_without_margin =
        !attempt.fits() && may_run_without_margin(attempt) && launch(attempt.setting, false).fits();
    InterruptWatch::throw_if_interrupted();
    TrialAnswer result = verdict_of(job_, goal, attempt, runs_without_margin);
    append(result.answer.findings, findings_);
    append(result.answer.findings, launcher_.findings());
    result.answer.cost = cost_;
    result.facts.launches = launcher_.launches();
    result.facts.tried = tried_;
    result.facts.log_path = launcher_.log_path();
    result.facts.guard = launcher_.guard();
    return result;
  }

 private:
  Attempt launch(const Setting& setting, bool keeps_margin = true) {
    // Once a launch has waited for validation in vain, the others need not.
    const bool awaits_validation = !best_ || !best_->fits() || best_->lead.has_validated;
    Attempt attempt =
        judge(job_, setting, launcher_.launch(setting, {keeps_margin, awaits_validation}), keeps_margin);
    if (keeps_margin) tried_.push_back({setting, attempt.fits()});
    job_.on_progress(attempt.fits() ? strf("  It ran, with tensors of up to {}.",
                                           format_bytes(attempt.gpus[0].use.memory.peak_tensor_bytes))
                                    : "  It does not fit.");
    return attempt;
  }

  static bool may_run_without_margin(const Attempt& attempt) {
    const UsedGpu& gpu = *attempt.short_gpu();
    return gpu.budget.margin_bytes > 0 && attempt.lead.ending != HookEnding::index_limit &&
           gpu.use.last_allocated_bytes + gpu.use.last_refused_bytes <=
               gpu.budget.capacity(Budget::kSteps - 1);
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
    if (ladder.most < limits.most && best_ && best_->setting.batch == ladder.at_most(HUGE_VAL)) {
      findings_.push_back(
          {FindingCode::small_data,
           strf("the search stopped at {}, since the command makes no larger batch from its data. "
                "The GPU may hold more",
                describe(best_->setting))});
    }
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
  std::optional<Attempt> best_;  // The largest that fits, or else the smallest that does not.
  std::vector<TriedSetting> tried_;
  Findings findings_;
  std::optional<CostLine> cost_;
  // In one step, for each unit of the batch's value; 0 where that is not known.
  int64_t images_for_each_ = 0;
};

}  // namespace

TrialAnswer run_trial(const TrialJob& job, const Goal& goal, const SizeRule& sizes) {
  require_triable(job.command);
  return Trial(job).answer(goal, sizes);
}

}  // namespace plan
