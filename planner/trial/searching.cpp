#include "trial/searching.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "trial/evidence.hpp"
#include "trial/growth.hpp"

namespace plan {
namespace {

// Batch norm refuses a single image.
constexpr int64_t kFirstImagesOnGpu = 2;

double work_of(const Setting& setting) {
  auto work = static_cast<double>(setting.batch.value_or(1));
  for (const int64_t side : setting.input.value_or(Size{1, 1}).sides()) work *= static_cast<double>(side);
  return work;
}

// Labels make memory vary a little by themselves, so where the work has clearly grown, memory must have too.
bool has_grown(const Attempt& before, const Attempt& after) {
  const double least_ratio = work_of(after.setting) >= 2 * work_of(before.setting) ? 1.2 : 1;
  return !std::ranges::equal(before.gpus, after.gpus, [&](const UsedGpu& first, const UsedGpu& second) {
    return std::ranges::equal(
        first.use.tensor_peaks, second.use.tensor_peaks, [&](const auto& a, const auto& b) {
          return least_ratio > 1 ? b.second.growing_bytes <= scaled_by(a.second.growing_bytes, least_ratio)
                                 : a.second.bytes == b.second.bytes;
        });
  });
}

class LaunchSearch {
 public:
  LaunchSearch(const TrialJob& job, Attempts& attempts, SearchLessons& lessons)
      : job_(job), attempts_(attempts), lessons_(lessons) {}

  SearchResult batch(const Setting& given, const BatchLimits& limits) {
    ladder_ = {.least = limits.multiple_of, .step = limits.multiple_of, .most = limits.most};
    setting_for_ = [&](int64_t batch) { return Setting{batch, cubed_ ? cubed_ : given.input}; };
    search(ladder_.at_least(static_cast<double>(kFirstImagesOnGpu * std::ssize(job_.gpus))),
           [&](const Attempt& attempt) {
             cubed_ = attempt.setting.input;
             return learn_of_batches(attempt, ladder_);
           });
    SearchResult result{best_.value(), cost_};
    if (result.best.fits())
      result.next_batch = next_above(result.best.setting.batch.value_or(0), ladder_, limits);
    return result;
  }

  SearchResult side(const Setting& given, Size like, const SizeRule& sizes) {
    ladder_ = {.least = sizes.side_at(1),
               .step = sizes.side_at(2) - sizes.side_at(1),
               .most = limits::kSide,
               .power = static_cast<int>(like.sides().size())};
    if (!lessons_.fitting.empty() && lessons_.ladder.power > ladder_.power) like.depth = like.height;
    setting_for_ = [&](int64_t height) { return Setting{given.batch, in_proportion(like, height)}; };
    search(ladder_.at_most(static_cast<double>(like.height)), [&](const Attempt& attempt) {
      if (like.is_volume() || !attempt.setting.input.value_or(like).is_volume()) return true;
      like.depth = like.height;  // The one side has turned out to be a cube's.
      ladder_.power = 3;
      return true;
    });
    return {best_.value()};
  }

 private:
  // A volume is often thinner than a step of the search, so its depth goes by the step that it had.
  Size in_proportion(Size like, int64_t height) const {
    const auto scaled = [&](int64_t side) {
      return static_cast<double>(height * side) / static_cast<double>(like.height);
    };
    const int64_t depth_step = std::gcd(like.depth, ladder_.step);
    const int64_t depth = like.depth == like.height
                              ? height
                              : Ladder{depth_step, depth_step, limits::kSide}.at_most(scaled(like.depth));
    return {height, ladder_.at_most(scaled(like.width)), like.is_volume() ? depth : 0};
  }

  // `learn` may narrow the ladder after a launch that fits, and says whether that launch counts.
  void search(int64_t first, const std::function<bool(const Attempt&)>& learn) {
    std::vector<Probe> probes;
    if (!lessons_.fitting.empty()) {
      ladder_ = lessons_.ladder;
      first = expected_value(ladder_, forecast());
    }
    for (std::optional<int64_t> value = first; value; value = value_after(probes)) {
      std::optional<Attempt> attempt = launch(setting_for_(*value));
      if (!attempt) break;
      if (attempt->fits() && !learn(*attempt)) continue;
      probes.push_back({*value, attempt->fits()});
      if (attempt->fits()) fitting_.push_back(*attempt);
      if (attempt->fits() || !best_ || !best_->fits()) best_ = std::move(attempt);
    }
    if (lessons_.fitting.size() < 2) lessons_ = {fitting_, ladder_};
  }

  std::optional<int64_t> value_after(const std::vector<Probe>& probes) const {
    // A forecast from another card is seldom far off.
    const bool has_just_missed = !lessons_.fitting.empty() && probes.size() == 1 && !probes[0].fits;
    if (has_just_missed && probes[0].value > ladder_.least) return ladder_.short_of(probes[0].value);
    return next_value(ladder_, probes, forecast());
  }

  const Attempt& largest_fitting() const {
    return fitting_.empty() ? lessons_.fitting.back() : fitting_.back();
  }

  Budget budget_at(size_t position) const {
    if (!fitting_.empty()) return fitting_.back().gpus[position].budget;
    return trial_budget(job_, job_.gpus.at(position), largest_fitting().gpus.size() > 1);
  }

  // From the largest launch that fits, and the nearest that differs from it by more than chance does.
  std::vector<Growth> growths() const {
    constexpr double kLeastWorkRatio = 1.5;
    const Attempt& base = largest_fitting();
    const double work = work_of(base.setting);
    const Attempt* other = fitting_.empty() ? lessons_.fitting.data() : fitting_.data();
    for (const std::vector<Attempt>* launches : {&std::as_const(lessons_.fitting), &fitting_}) {
      for (const Attempt& each : *launches) {
        if (work_of(each.setting) * kLeastWorkRatio <= work) other = &each;
      }
    }
    std::vector<Growth> growths;
    for (size_t i = 0; i < base.gpus.size(); ++i) {
      const Growth::Point point{base.gpus[i].requests, work};
      const Growth::Habits habits{ladder_.power > 1 || base.validates_at_own_batch(),
                                  base.uses_half_precision()};
      growths.push_back(other == &base || other->gpus.size() != base.gpus.size()
                            ? Growth(point, habits)
                            : Growth(point, {other->gpus[i].requests, work_of(other->setting)}, habits));
    }
    return growths;
  }

  Forecast forecast() const {
    if (fitting_.empty() && lessons_.fitting.empty()) return {};
    return [this, growths = growths()](int64_t value) {
      Outlook outlook = Outlook::fits;
      for (size_t i = 0; i < growths.size(); ++i) {
        const WholeRun run(growths[i].at(work_of(setting_for_(value))), budget_at(i));
        if (!run.has_room_for_tensors()) return Outlook::too_large;
        if (!run.passes()) outlook = Outlook::lost_in_gaps;
      }
      return outlook;
    };
  }

  // Nothing where a smaller setting than one that ran out of memory is refused by the script itself.
  std::optional<Attempt> launch(const Setting& setting) {
    try {
      Attempt attempt = attempts_.try_setting(setting);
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

  NextBatch next_above(int64_t batch, const Ladder& ladder, const BatchLimits& limits) const {
    using Barrier = NextBatch::Barrier;
    const TriedSetting* least = nullptr;
    for (const TriedSetting& tried : attempts_.tried()) {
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
      attempts_.forget_last();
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

  const TrialJob& job_;
  Attempts& attempts_;
  SearchLessons& lessons_;
  Ladder ladder_;
  std::function<Setting(int64_t)> setting_for_;
  std::optional<Size> cubed_;     // The given size, as the network has taken it.
  std::vector<Attempt> fitting_;  // In rising order.
  std::optional<Attempt> best_;
  std::optional<CostLine> cost_;
  // In one step, for each unit of the batch's value; 0 where that is not known.
  int64_t images_for_each_ = 0;
};

}  // namespace

SearchResult search_batch(const TrialJob& job, Attempts& attempts, const Setting& given,
                          const BatchLimits& limits, SearchLessons& lessons) {
  return LaunchSearch(job, attempts, lessons).batch(given, limits);
}

SearchResult search_side(const TrialJob& job, Attempts& attempts, const Setting& given, Size like,
                         const SizeRule& sizes, SearchLessons& lessons) {
  return LaunchSearch(job, attempts, lessons).side(given, like, sizes);
}

}  // namespace plan
