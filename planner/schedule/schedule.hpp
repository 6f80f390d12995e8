#pragma once

#include "model/graph.hpp"
#include "schedule/framework.hpp"

namespace plan {

enum class Mode { train, infer };
PLAN_ENUM_NAMES(Mode, "train", "infer")

enum class Precision { fp32, amp_fp16, amp_bf16, fp16, bf16 };
PLAN_ENUM_NAMES(Precision, "fp32", "amp-fp16", "amp-bf16", "fp16", "bf16")

enum class MemoryLayout { nchw, nhwc };
PLAN_ENUM_NAMES(MemoryLayout, "nchw", "nhwc")

enum class AllocatorKind { standard, expandable };
PLAN_ENUM_NAMES(AllocatorKind, "default", "expandable")

// What is run, and how. Flags and the config have already been applied to the model's trainer.
struct Workload {
  Model model;
  Framework framework;
  Mode mode = Mode::train;
  Precision precision = Precision::fp32;
  MemoryLayout format = MemoryLayout::nchw;
  AllocatorKind allocator = AllocatorKind::standard;
  bool tf32 = true;

  const Training& training() const { return model.trainer.training; }
  const Testing& testing() const { return model.trainer.testing; }
  bool autotunes() const { return mode == Mode::train ? training().autotune : testing().autotune; }
};

// One GPU's part in a run.
struct GpuShare {
  int64_t chunk = 1;
  int64_t total = 1;  // Over all GPUs.
  int gpus = 1;
  bool first = true;
  std::vector<Size> inputs;   // One for training; one for each test scale, run in turn.
  std::optional<Size> image;  // Set when test scales are summed at the image's own size.

  auto operator<=>(const GpuShare&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Layer {
  const Node* node = nullptr;
  bool in_loss = false;
  Bytes activation_bytes = 0;  // What it allocates in the forward pass, scratch aside.
};

struct Schedule {
  Trace trace;
  std::vector<std::shared_ptr<const Graph>> graphs;
  std::vector<Layer> layers;  // Of all the graphs; events point here.
  size_t reported_first =
      0;  // The range of `layers` that belongs to the training pass, or to the largest test scale.
  size_t reported_last = 0;

  Bytes saved_bytes = 0;
  Bytes peak_tensor_bytes = 0;
  Bytes floor_bytes = 0;  // No allocator needs less, and it never falls as the batch grows.

  std::string layer_name(int layer) const { return layer == kNone ? "" : layers[layer].node->name; }
  // The loss's own backward pass counts as the loss.
  Phase phase_at(Phase phase, int layer) const {
    return phase == Phase::backward && layer != kNone && layers[layer].in_loss ? Phase::loss : phase;
  }
};

// Whether the first GPU's memory depends on the total batch and not only on its own chunk.
bool first_gpu_holds_total(const Workload& workload);

// Throws ShapeError where the network rejects the size, and SizeError past what can be counted.
Schedule build_schedule(const Workload& workload, const Hardware& hardware, const GpuShare& share);

// A floor under the schedule's needs, from its first step alone. Nothing when a tensor is too large to count
// or to index. Throws ShapeError.
std::optional<Bytes> tensor_floor(const Workload& workload, const GpuShare& share);

// The network's input for one test scale, by the trainer's rule.
Size test_input(const Model& model, Size image, double scale);

}  // namespace plan
