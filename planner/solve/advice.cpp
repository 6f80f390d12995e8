#include "solve/advice.hpp"

#include "solve/batch_search.hpp"

namespace plan {
namespace {

// The largest batch, or for test scales the largest scale; 0 when nothing fits.
double reach_of(const Job& job, const Goal& goal) {
  Schedules schedules(job.workload);
  Fitter fitter(job, schedules,
                {false, goal.image && job.workload.framework.behaviours.autotunes_outside_pool});
  if (goal.image) {
    const LargestScale largest = largest_scale(fitter, *goal.image, goal.batch);
    return largest.unbounded ? goal.scale : largest.scale.value_or(0);
  }
  const std::optional<Placement> setting = BatchSearch(fitter, {{}, {}, {goal.input}}).largest();
  return setting ? static_cast<double>(setting->total()) : 0;
}

class Adviser {
 public:
  Adviser(const Job& job, const Goal& goal)
      : job_(job),
        goal_(goal),
        wanted_(goal.image ? goal.scale : static_cast<double>(goal.batch)),
        reach_(reach_of(job, goal)) {}

  // Called from the cheapest remedy to the dearest.
  std::vector<Remedy> run() {
    free_remedies();
    number_formats();
    if (reach_ < wanted_ && !goal_.image) {
      accumulation();
      smaller_input();
    }
    if (reach_ < wanted_) larger_card();
    std::stable_sort(ranked_.begin(), ranked_.end(), [](const auto& a, const auto& b) {
      if (a.second.reaches_goal || b.second.reaches_goal)
        return a.second.reaches_goal && !b.second.reaches_goal;
      return a.first > b.first;
    });
    std::vector<Remedy> remedies;
    for (auto& entry : ranked_) remedies.push_back(std::move(entry.second));
    return remedies;
  }

 private:
  void attempt(Remedy remedy, const std::function<void(Workload&)>& change) {
    Job changed = job_;
    change(changed.workload);
    const double reach = reach_of(changed, goal_);
    if (reach <= reach_) return;
    remedy.gain = strf("{} {} {}", goal_.image ? "scale" : "batch", format_number(reach),
                       reach_ > 0 ? "instead of " + format_number(reach_) : "where nothing fits now");
    remedy.reaches_goal = reach_ < wanted_ && reach >= wanted_;
    ranked_.emplace_back(reach, std::move(remedy));
  }

  void add_reaching(Remedy remedy) {
    remedy.reaches_goal = true;
    ranked_.emplace_back(wanted_, std::move(remedy));
  }

  void free_remedies() {
    const Workload& workload = job_.workload;
    if (workload.framework.behaviours.has_expandable_segments &&
        workload.allocator == AllocatorKind::standard) {
      attempt({"expandable-segments", "Expandable segments", "", "none; results are the same",
               "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True", "--allocator expandable"},
              [](Workload& r) { r.allocator = AllocatorKind::expandable; });
    }
    if (workload.autotunes()) {
      attempt(
          {"autotune-off", "Autotuning off", "", "some layers may run slower",
           workload.framework.autotune_off_line(), "--autotune off"},
          [](Workload& r) { r.model.trainer.training.autotune = r.model.trainer.testing.autotune = false; });
    }
  }

  void number_formats() {
    const Workload& workload = job_.workload;
    if (workload.framework.behaviours.channels_last && workload.format == MemoryLayout::nchw) {
      attempt({"channels-last", "channels_last", "", "custom operators must accept the layout",
               "model = model.to(memory_format=torch.channels_last)", "--layout nhwc"},
              [](Workload& r) { r.format = MemoryLayout::nhwc; });
    }
    if (workload.framework.behaviours.has_autocast && workload.precision == Precision::fp32) {
      attempt({"mixed-precision", "Mixed precision", "",
               workload.mode == Mode::train ? "rounding changes, and the loss needs a GradScaler"
                                            : "rounding changes",
               workload.framework.before(1, 10) ? "with torch.cuda.amp.autocast():"
                                                : "with torch.autocast('cuda', dtype=torch.float16):",
               "--precision amp-fp16"},
              [](Workload& r) { r.precision = Precision::amp_fp16; });
    }
  }

  // Between the passes of one update the gradients stay allocated, as when they are cleared just before
  // backward.
  void accumulation() {
    if (job_.workload.mode != Mode::train || job_.workload.framework.family != Framework::Family::pytorch)
      return;
    Job changed = job_;
    changed.workload.model.trainer.training.zero_grad = ZeroGrad::before_backward;
    changed.workload.framework.behaviours.zero_grad_frees = false;
    const auto largest = static_cast<int64_t>(reach_of(changed, goal_));
    Schedules schedules(changed.workload);
    Fitter fitter(changed, schedules);
    constexpr int64_t kMostTried = 1024;
    for (int64_t part = largest; part >= std::max(job_.least_chunk(), largest - kMostTried); --part) {
      const bool last_chance = part == largest && largest > kMostTried;
      if ((goal_.batch % part != 0 && !last_chance) ||
          !BatchSearch(fitter, {{}, {}, {goal_.input}}).split(part))
        continue;
      return add_accumulation(part);
    }
    if (largest > 0) add_accumulation(largest);
  }

  void add_accumulation(int64_t part) {
    const int64_t passes = ceil_div(goal_.batch, part);
    add_reaching({"accumulation", "Gradient accumulation",
                  strf("an effective batch of {}, as {} passes of {}", passes * part, passes, part),
                  strf("batch norm sees only {} at a time", part),
                  strf("(loss / {0}).backward()  # step and zero_grad every {0} passes", passes),
                  strf("--batch {} --zero-grad before-backward", part)});
  }

  void smaller_input() {
    Schedules schedules(job_.workload);
    Fitter fitter(job_, schedules);
    const std::optional<Placement> setting = largest_input(fitter, goal_.input, goal_.batch);
    if (!setting || setting->inputs[0] >= goal_.input) return;
    const std::string size = format_size(setting->inputs[0]);
    add_reaching({"smaller-input", "A smaller input", strf("batch {} at {}", goal_.batch, size),
                  "accuracy usually drops", "--input " + size, "--input " + size});
  }

  void larger_card() {
    std::vector<Card> cards = catalogue();
    std::stable_sort(cards.begin(), cards.end(),
                     [](const Card& a, const Card& b) { return a.total_bytes < b.total_bytes; });
    Job changed = job_;
    changed.allocator_limit.reset();
    Schedules schedules(changed.workload);
    for (const Card& card : cards) {
      if (card.total_bytes <= job_.gpus[0].free_bytes || !job_.workload.framework.supports(card.capability))
        continue;
      for (Gpu& gpu : changed.gpus) gpu = {card, card.total_bytes, gpu.entry};
      Fitter fitter(changed, schedules);
      const auto gpus = std::clamp<int64_t>(goal_.batch / job_.least_chunk(), 1, std::ssize(job_.gpus));
      const GpuShare lightest =
          gpu_share(changed, {std::vector<int>(gpus), {}, {goal_.input}}, static_cast<int>(gpus) - 1,
                    ceil_div(goal_.batch, gpus), goal_.batch);
      if (!goal_.image && fitter.headroom(0, lightest).value_or(-1) < 0) continue;
      if (goal_.image
              ? !fitter.fits(
                    0,
                    gpu_share(changed, test_placement(changed, *goal_.image, {goal_.scale}, goal_.batch), 0))
              : !BatchSearch(fitter, {{}, {}, {goal_.input}}).split(goal_.batch)) {
        continue;
      }
      const std::string flag =
          strf("--gpu {}{}", job_.gpus.size() > 1 ? strf("{}x", job_.gpus.size()) : "", short_name(card));
      return add_reaching(
          {"larger-card", "A larger card",
           strf("{} {} on the {}", goal_.image ? "scale" : "batch", format_number(wanted_), card.name),
           strf("{} of memory, the least in the catalogue that would do", format_bytes(card.total_bytes)),
           flag, flag});
    }
  }

  const Job& job_;
  const Goal& goal_;
  const double wanted_;
  const double reach_;
  std::vector<std::pair<double, Remedy>> ranked_;
};

}  // namespace

std::vector<Remedy> advise(const Job& job, const Goal& goal) { return Adviser(job, goal).run(); }

}  // namespace plan
