#pragma once

#include "answer/budget.hpp"
#include "answer/goal.hpp"
#include "answer/placement.hpp"
#include "base/findings.hpp"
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

struct GpuAnswer {
  Gpu gpu;
  int64_t chunk = 0;
  MemoryUse memory;
  std::string cudnn_version;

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

struct CheckpointAnswer {
  Strings blocks;               // All that are recomputed, in the order they run.
  Strings added_blocks;         // Those that the network does not recompute by itself.
  double recomputed_share = 0;  // Of the arithmetic of the forward pass and the loss.
  bool updates_statistics_twice = false;
  std::string lines;  // Python, or lines of the trainer's config, that checkpoint the added blocks.
};

struct Remedy {
  std::string code;
  std::string title;
  std::string gain;
  std::string cost;
  std::string line;       // What to type in the training code or its command line.
  std::string plan_flag;  // What to add to plan's own.
  bool reaches_goal = false;
};

// Why a run is not called a fit. Where several hold, the last of them is given.
enum class Obstacle {
  none,
  margin,      // It passes with all the memory, but not with the margin held back.
  validation,  // Training passes, and validation runs out.
  rule,        // It breaks a rule that is not about memory.
  memory,
  input_size,  // The network rejects the size, so the figures are for the nearest that it takes.
};
PLAN_ENUM_NAMES(Obstacle, "none", "margin", "validation", "rule", "memory", "input-size")

// What an answer rests on.
struct Assumptions {
  std::string model;
  std::string framework;
  RunSituation run;
  Margin margin;
};

// Plain values, which need no job, model or schedule to be read. Nothing changes one after the solver.
struct Answer {
  Goal goal;
  Assumptions assumed;
  Obstacle obstacle = Obstacle::none;
  Placement placement;  // When a search finds nothing, the least legal one.
  std::vector<GpuAnswer> gpus;
  FirstGpuDetail first_gpu;
  std::string visible_devices;  // Set when some GPUs are left out or reordered.
  Findings findings;

  CheckpointAnswer checkpoint;
  std::optional<ScalesAnswer> scales;
  std::optional<CostLine> cost;
  std::optional<int64_t> batch_without_fallback;  // 0 when there is none.
  std::optional<FrontierPoint> largest_input;     // For the least batch, on one GPU.
  std::vector<FrontierPoint> frontier;
  std::optional<std::vector<Remedy>> advice;

  bool fits() const { return obstacle == Obstacle::none; }
  template <class Kind>
  bool answers() const {
    return std::holds_alternative<Kind>(goal);
  }
};

}  // namespace plan
