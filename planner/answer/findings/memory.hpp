#pragma once

#include "answer/answer.hpp"

// What replaying a description finds.
namespace plan {

// A GPU that does not pass at every budget, whether in a replay or in a launch.
struct Shortage {
  std::string card;
  std::string gpu_entry;  // Empty where the job has one GPU.
  Bytes missing_bytes = 0;
  Bytes margin_bytes = 0;
  bool only_in_margin = false;
  bool only_in_validation = false;
  Phase phase = Phase::setup;
  std::string layer;
  bool in_autotuning = false;

  Obstacle obstacle() const {
    if (only_in_margin) return Obstacle::margin;
    return only_in_validation ? Obstacle::validation : Obstacle::memory;
  }
};

// The change that addresses the cause of a shortage.
enum class WayOut {
  validate_without_gradients,
  validate_fewer_images,
  validate_part_of_image,
  smaller_scale,
  relax_multiple,
  smaller_batch,
  smaller_input,
  larger_card,
};

struct ShortInReplay {
  Shortage shortage;
  WayOut way_out = WayOut::smaller_batch;
  Mode mode = Mode::train;
  int64_t chunk = 0;
  Size input;
  bool is_nearest_input = false;  // The network rejects the one that was asked for.
  Size test_image;
  std::optional<int64_t> least_batch;  // Set where the largest batch was sought.
  Bearing bearing() const { return Bearing::fault("out-of-memory", shortage.obstacle()); }
};

// Autotuning will try an engine that wants more workspace than it can have.
struct HungryAutotuning {
  std::string layer;
  Bytes workspace_bytes = 0;
  std::optional<Bytes> room_bytes;  // Nothing where there is room, but the size is past 32 bits.
  bool is_guarded = false;          // The framework skips an engine that fails.
  bool tensors_fit = false;
  std::string framework;
  Bearing bearing() const {
    return Bearing::risk("autotune", is_guarded ? std::optional(workspace_bytes) : std::nullopt);
  }
};

struct EngineFallback {
  std::string layer;
  std::optional<int64_t> batch_without;  // 0 where there is none.
  static Bearing bearing() { return Bearing::note("engine-fallback"); }
};

struct Recomputed {
  CheckpointAnswer checkpoint;
  static Bearing bearing() { return Bearing::note("recomputed"); }
};

struct FewerGpusHoldMore {
  bool splits_evenly = false;
  int64_t all_gpus = 0;
  int64_t batch_on_all = 0;
  int64_t gpus = 0;
  int64_t batch = 0;
  static Bearing bearing() { return Bearing::note("fewer-gpus"); }
};

struct GpusLeftOut {
  int64_t left_out = 0;  // With none, they only change places.
  int64_t gpus = 0;
  std::string devices;
  bool trainer_lists_gpus = false;
  bool is_by_speed = false;
  static Bearing bearing() { return Bearing::risk("gpu-left-out"); }
};

struct PinAllowsLess {
  std::string framework;
  int64_t batch = 0;
  static Bearing bearing() { return Bearing::warning("pinned-framework"); }
};

struct Calibrated {
  Overhead overhead;
  bool saw_too_little = false;  // Less than the allocator alone should take.
  Bearing bearing() const {
    return saw_too_little ? Bearing::risk("calibrated") : Bearing::note("calibrated");
  }
};

// A larger input was sought, and the network is described at one size.
struct FixedInput {
  Size input;
  static Bearing bearing() { return Bearing::note("fixed-size"); }
};

// The trainer takes the mean of the GPUs' losses.
struct UnequalWeights {
  int64_t least_chunk = 0;
  int64_t most_chunk = 0;
  static Bearing bearing() { return Bearing::note("unequal-weights"); }
};

struct AssumedLoss {
  std::string loss;
  static Bearing bearing() { return Bearing::risk("assumed-loss"); }
};

}  // namespace plan
