#pragma once

#include "answer/budget.hpp"
#include "answer/finding.hpp"
#include "answer/goal.hpp"
#include "answer/placement.hpp"
#include "memory/samples.hpp"
#include "model/trainer/run_options.hpp"

namespace plan {

// One GPU's memory on its whole budget; or, if the run does not get through there, on the least that would
// do.
struct MemoryUse {
  Budget budget;
  Bytes missing_bytes = 0;  // Margin included. Above 0 exactly when this GPU is short.
  Bytes saved_bytes = 0;
  Bytes peak_tensor_bytes = 0;
  Bytes peak_allocated_bytes = 0;
  Bytes peak_reserved_bytes = 0;
  MemorySample peak;
  // The same with the whole margin held back, where the run gets through then; `reserved` is its most. With
  // less room cuDNN may take less workspace.
  MemorySample lean_peak;
  // Where the real figure probably lies, given the expected one.
  Bytes likely_least_bytes = 0;
  Bytes likely_most_bytes = 0;
  std::optional<Source> workspace_source;  // Nothing when no convolution runs.

  Bytes expected_bytes() const { return peak_reserved_bytes + budget.context_bytes; }
  // What the job cannot do without: the context, and what is in use at the lean peak. Where the job is short,
  // the gaps between tensors count too, and where PyTorch never empties its cache, all of that.
  Bytes needed_bytes() const {
    const Bytes passing_bytes = missing_bytes > 0 ? budget.capacity(0) + missing_bytes : 0;
    const Bytes kept_bytes = budget.when_full == WhenFull::overruns ? lean_peak.reserved : 0;
    return std::max({lean_peak.in_use_bytes(), passing_bytes, kept_bytes}) + budget.context_bytes;
  }
  // An allocator's limit does not count the context.
  Bytes counted_bytes() const {
    return needed_bytes() - (budget.includes_context ? 0 : budget.context_bytes);
  }
  Bytes spare_bytes() const { return budget.bytes - budget.margin_bytes - counted_bytes(); }

  void set_likely_range() {
    // The 5th and 95th percentiles of measured over predicted, rounded outward; see docs/accuracy.md.
    const auto [low, high] =
        workspace_source == Source::estimated ? std::pair(0.92, 1.17) : std::pair(0.92, 1.05);
    const Bytes most = std::max(expected_bytes(), missing_bytes > 0 ? limits::kTensorBytes : budget.bytes);
    likely_least_bytes = scaled_by(expected_bytes(), low);
    likely_most_bytes = std::min(scaled_by(expected_bytes(), high), most);
  }
  bool operator==(const MemoryUse&) const = default;
};

// For one batch, with what the GPUs exchange, but without waiting for a slower one.
struct StepTime {
  double seconds = 0;
  Source source = Source::estimated;
};

struct GpuAnswer {
  Gpu gpu;
  int64_t chunk = 0;
  MemoryUse memory;
  std::string cudnn_version;
  std::optional<StepTime> time;  // Nothing where a trial saw no steady step.

  Source workspace_source() const { return memory.workspace_source.value_or(Source::estimated); }
};

struct LayerMemory {
  std::string name;
  std::string op;
  Bytes activation_bytes = 0;
  LayerWorkspace cudnn;
};

// What is kept for the first GPU alone.
struct FirstGpuDetail {
  int64_t parameter_count = 0;
  std::vector<LayerMemory> layers;
  std::vector<MemorySample> timeline;
  EngineTable engines;  // Of its convolutions, when asked for.
};

// Memory on the first GPU as a straight line in its chunk: tensors and context, without workspace or cache.
struct CostLine {
  Bytes fixed_bytes = 0;
  Bytes per_image_bytes = 0;
};

struct FrontierPoint {
  Size input;
  int64_t batch = 0;
};

struct LargestScale {
  std::optional<double> scale;
  bool unbounded = false;  // Tiling makes memory independent of the scale.
};

struct ScalesAnswer {
  std::vector<double> kept;
  LargestScale largest;
  std::optional<LargestScale> largest_without_autotune;
};

struct ScaleTime {
  double scale = 0;
  double seconds_per_image = 0;  // With all its passes.
  bool runs = false;             // It is among the placement's scales.
};

struct CheckpointAnswer {
  Strings blocks;               // All that are recomputed, in the order they run.
  Strings added_blocks;         // Those that the network does not recompute by itself.
  double recomputed_share = 0;  // Of the arithmetic of the forward pass and the loss.
  bool updates_statistics_twice = false;
  std::string lines;  // Python, or lines of the trainer's config, that checkpoint the added blocks.
};

// A change that makes more fit.
struct Remedy {
  enum class Kind {
    validation_no_grad,
    skip_validation,
    expandable_segments,
    fused_optimizer,
    autotune_off,
    channels_last,
    mixed_precision,
    checkpointing,
    accumulation,
    smaller_input,
    no_margin,
    larger_card,
    results_on_host,
    output_on_host,  // Of a sliding window.
    validation_batch,
    sliding_window,
  };
  // In the batch, the scale or the input, as they are printed.
  struct Gain {
    std::string quantity;
    std::string wanted;
    std::string reached;  // Empty where that is no more than before, and only what is wanted fits now.
    std::string before;   // Empty where nothing fits without the remedy.
    // A trial gives these instead, where it has them.
    Bytes needed_bytes = 0;
    Bytes needed_before_bytes = 0;
  };
  // By estimate, at the batch that the gain names or else at the answer's own sizes. Each is 0 where it is
  // not known.
  struct Speed {
    double images_per_second = 0;
    double before = 0;
    bool is_of_test_scales = false;
  };

  Kind kind = Kind::no_margin;
  std::string plan_flag;  // What to add to plan's own command.
  bool reaches_goal = false;
  Gain gain;
  Speed speed;
  std::string trainers_line;  // What to set in the trainer that a trial has seen, where that is known.

  // Each is for the remedy of its name.
  CheckpointAnswer checkpointing;
  struct {
    int64_t passes = 0;
    int64_t batch = 0;
  } accumulation;  // Its batch is also that of validation_batch.
  Size smaller_input;
  Card larger_card;
  int64_t window_side = 0;
};
PLAN_ENUM_NAMES(Remedy::Kind, "validation-no-grad", "skip-validation", "expandable-segments",
                "fused-optimizer", "autotune-off", "channels-last", "mixed-precision", "checkpointing",
                "accumulation", "smaller-input", "no-margin", "larger-card", "results-on-host",
                "output-on-host", "validation-batch", "sliding-window")

// What keeps the largest batch from being larger.
struct NextBatch {
  enum class Barrier {
    max_batch,
    data,     // A command makes no larger batch.
    untried,  // The search has a limit of its own, and this batch may fit.
    tensors,  // They alone leave less than the margin.
    margin,
    memory,
    index_limit,
  };
  Barrier barrier = Barrier::memory;
  int64_t batch = 0;           // For a command, the value that it is given.
  Bytes tensor_bytes = 0;      // With the context, where the budget counts that.
  Bytes budget_bytes = 0;      // Of the GPU that is short.
  Phase phase = Phase::setup;  // In which memory runs out.
};
PLAN_ENUM_NAMES(NextBatch::Barrier, "max-batch", "data", "untried", "tensors", "margin", "memory",
                "index-limit")

// What an answer rests on.
struct Assumptions {
  std::string model;
  std::string framework;
  RunSituation run;
  Margin margin;
};

// All that was found out about one setting, by replaying a description or by launching a command. These are
// plain values, which need no job, model or schedule to be read.
struct Evidence {
  Goal goal;
  Assumptions assumed;

  Placement placement;  // When a search finds nothing, the least legal one.
  std::vector<GpuAnswer> gpus;
  FirstGpuDetail first_gpu;
  std::string visible_devices;  // Set when some GPUs are left out or reordered.
  Findings findings;

  CheckpointAnswer checkpoint;
  std::optional<ScalesAnswer> scales;
  std::vector<ScaleTime> scale_times;  // Of all the candidates.
  std::optional<CostLine> cost;
  std::optional<NextBatch> next_batch;
  std::optional<int64_t> batch_without_fallback;  // 0 when there is none.
  std::optional<FrontierPoint> largest_input;     // For the least batch, on one GPU.
  std::vector<FrontierPoint> frontier;
  std::optional<std::vector<Remedy>> advice;

  // A step waits for its slowest GPU.
  std::optional<double> step_seconds() const {
    std::optional<double> slowest;
    for (const GpuAnswer& gpu : gpus) {
      if (gpu.time) slowest = std::max(slowest.value_or(0), gpu.time->seconds);
    }
    return slowest;
  }
  std::optional<double> images_per_second() const {
    const double seconds = step_seconds().value_or(0);
    if (seconds == 0 || placement.total() == 0) return std::nullopt;
    return to_double(placement.total()) / seconds;
  }

  template <class Kind>
  bool answers() const {
    return std::holds_alternative<Kind>(goal);
  }
};

enum class Verdict { fits, does_not_fit, not_established };
PLAN_ENUM_NAMES(Verdict, "fits", "does-not-fit", "not-established")

struct Ruling {
  Verdict verdict = Verdict::fits;
  Obstacle obstacle = Obstacle::none;
  Findings findings;       // Those that stand: the faults, the doubts, and then the rest.
  Findings covered_risks;  // There is room to spare for these.
  Strings ignored;         // What --ignore gave, where it settled a doubt.
};

// Evidence with its ruling. Only the judge makes one.
class Answer : public Evidence {
 public:
  const Ruling ruling;

  bool fits() const { return ruling.verdict == Verdict::fits; }
  bool fits_as_judged() const { return ruling.obstacle == Obstacle::none; }  // Whatever the doubts.

 private:
  using Evidence::findings;  // The ruling has those that stand.

  Answer(Evidence evidence, Ruling given) : Evidence(std::move(evidence)), ruling(std::move(given)) {}
  friend Answer judge(Evidence evidence, const Strings& ignored);
};

}  // namespace plan
