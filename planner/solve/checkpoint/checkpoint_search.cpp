#include "solve/checkpoint/checkpoint_search.hpp"

#include <numeric>

#include "solve/checkpoint/checkpoint_model.hpp"
#include "solve/search/batch_search.hpp"
#include "solve/search/scale_search.hpp"
#include "solve/solver.hpp"

namespace plan {
namespace {

using Choice = CheckpointModel::Choice;
using Test = std::function<bool(Fitter&)>;

Job with_names(Job job, Strings names) {
  job.workload.options.checkpoint = {.names = std::move(names)};
  return job;
}

template <class Question>
auto ask(const Job& job, const Question& question) {
  Schedules schedules(job.workload);
  Fitter fitter(job, schedules);
  return question(fitter);
}

// Whether a choice fits is not monotone, so the model only leads the way, and every choice is replayed.
class CheckpointSearch {
 public:
  // The model is made for the first GPU of `placement`.
  CheckpointSearch(const Job& job, const Placement& placement)
      : job_(job),
        model_(job.workload, gpu_share(job, placement, 0)),
        least_peak_bytes_(model_.least_peak_bytes()),
        most_tries_(std::max(kLayersReplayed / std::max<size_t>(model_.layer_count(), 1), kLeastTries)) {}

  Job thriftiest() const { return job_with(model_.cheapest_within(least_peak_bytes_).value_or(Choice())); }

  std::optional<Job> cheapest(Test test) {
    test_ = std::move(test);
    if (!passes({})) {
      follow_the_model();
      if (!try_every_cheaper_choice()) drop_what_is_not_needed();
    }
    return best_ ? std::optional(job_with(*best_)) : std::nullopt;
  }

 private:
  // Bounds the time: a network of 60 layers has 5,000 tries, and one of 3,000 layers has 100.
  static constexpr size_t kLayersReplayed = 300'000;
  static constexpr size_t kLeastTries = 16;

  Job job_with(const Choice& choice) const { return with_names(job_, model_.names(choice)); }

  bool is_cheaper(const Choice& a, const Choice& b) const {
    return std::pair(model_.arithmetic(a), a.size()) < std::pair(model_.arithmetic(b), b.size());
  }

  bool passes(const Choice& choice) {
    const auto [entry, is_new] = verdicts_.try_emplace(choice);
    if (is_new) entry->second = ask(job_with(choice), test_);
    if (entry->second && (!best_ || is_cheaper(choice, *best_))) best_ = choice;
    return entry->second;
  }

  // How much of the card the tensors can have depends on workspace and on holes, so it is found by halving.
  void follow_the_model() {
    constexpr Bytes kParts = 1024;
    const auto passes_within = [&](Bytes bytes) {
      return passes(model_.cheapest_within(bytes).value_or(Choice()));
    };
    Bytes low = least_peak_bytes_;
    Bytes high = model_.plain_peak_bytes();
    passes_within(low);
    while (high - low > std::max<Bytes>(high / kParts, 1)) {
      const Bytes middle = std::midpoint(low, high);
      (passes_within(middle) ? low : high) = middle;
    }
  }

  // Adds to `all` each way of extending `choice`. False once there are too many.
  bool list_cheaper(Choice& choice, std::vector<Choice>& all) const {
    const auto& candidates = model_.candidates();
    for (int next = choice.empty() ? 0 : choice.back() + 1; next < std::ssize(candidates); ++next) {
      const auto overlaps = [&](int taken) { return candidates[taken].overlaps(candidates[next]); };
      if (std::any_of(choice.begin(), choice.end(), overlaps)) continue;
      choice.push_back(next);
      if (!best_ || is_cheaper(choice, *best_)) {
        all.push_back(choice);
        if (all.size() > most_tries_ || !list_cheaper(choice, all)) return false;
      }
      choice.pop_back();
    }
    return true;
  }

  bool try_every_cheaper_choice() {
    Choice start;
    std::vector<Choice> all;
    if (!list_cheaper(start, all)) return false;
    std::stable_sort(all.begin(), all.end(),
                     [&](const Choice& a, const Choice& b) { return is_cheaper(a, b); });
    for (const Choice& choice : all) {
      if (passes(choice)) break;
    }
    return true;
  }

  void drop_what_is_not_needed() {
    Choice dearest_first = best_.value_or(Choice());
    std::stable_sort(dearest_first.begin(), dearest_first.end(),
                     [&](int a, int b) { return is_cheaper({b}, {a}); });
    dearest_first.resize(std::min(dearest_first.size(), most_tries_));
    for (const int position : dearest_first) {
      Choice fewer = best_.value_or(Choice());
      std::erase(fewer, position);
      passes(fewer);
    }
  }

  const Job& job_;
  const CheckpointModel model_;
  const Bytes least_peak_bytes_;
  const size_t most_tries_;
  Test test_;
  std::map<Choice, bool> verdicts_;
  std::optional<Choice> best_;
};

Test holds_batch(int64_t total, Size input) {
  return [=](Fitter& fitter) { return BatchSearch(fitter, input).split(total).has_value(); };
}

Test holds(const Placement& placement) {
  return [=](Fitter& fitter) { return fitter.fits(placement); };
}

// `now` is the solver of the job with nothing recomputed.
Job for_largest_batch(const Job& job, const LargestBatch& goal, Solver& now) {
  const Size input = now.placement().inputs[0];
  const int64_t multiple = goal.limits.multiple_of;
  const int64_t wanted = std::min(round_up(goal.usual_batch.value_or(goal.limits.most), multiple),
                                  goal.limits.most / multiple * multiple);
  const int64_t reached = now.has_found() ? now.placement().total() : 0;
  if (reached >= wanted) return job;
  const Job thriftiest = CheckpointSearch(job, now.placement()).thriftiest();
  const std::optional<Placement> most = ask(thriftiest, [&](Fitter& fitter) {
    return BatchSearch(fitter, input).largest({.most = wanted, .multiple_of = multiple});
  });
  if (!most) return reached > 0 ? job : thriftiest;
  if (most->total() <= reached) return job;
  return CheckpointSearch(job, *most).cheapest(holds_batch(most->total(), input)).value_or(thriftiest);
}

Job for_largest_input(const Job& job, const LargestInput& goal, Solver& now) {
  const std::vector<int64_t> chunks = goal.chunks ? goal.chunks->value : std::vector<int64_t>();
  const Job thriftiest = CheckpointSearch(job, now.placement()).thriftiest();
  const std::optional<Placement> most = ask(thriftiest, [&](Fitter& fitter) {
    return largest_input(fitter, planned_input(job.workload, goal), now.placement().total(), chunks);
  });
  if (!most) return now.has_found() ? job : thriftiest;
  if (now.has_found() && most->inputs[0] <= now.placement().inputs[0]) return job;
  return CheckpointSearch(job, *most).cheapest(holds(*most)).value_or(thriftiest);
}

}  // namespace

Job with_chosen_checkpoints(const Job& job, const Goal& goal) {
  const Workload& workload = job.workload;
  if (!workload.options.checkpoint.automatic || job.gpus.empty() || workload.mode != Mode::train ||
      workload.framework.behaviours.has_static_memory())
    return job;
  const Job plain = with_names(job, {});
  Solver now(plain, goal);
  if (const auto* largest = std::get_if<LargestBatch>(&goal)) return for_largest_batch(plain, *largest, now);
  if (const auto* largest = std::get_if<LargestInput>(&goal)) return for_largest_input(plain, *largest, now);
  const Placement& placement = now.placement();
  const Test test =
      stated_run(goal) != nullptr ? holds(placement) : holds_batch(placement.total(), placement.inputs[0]);
  if (ask(plain, test)) return plain;
  CheckpointSearch search(plain, placement);
  return search.cheapest(test).value_or(search.thriftiest());
}

}  // namespace plan
