#pragma once

#include "model/graph.hpp"
#include "schedule/workload.hpp"

namespace plan {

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

// The variable `in_autocast` of the description.
bool is_in_autocast(const Workload& workload, bool is_testing);

// Whether the first GPU's memory depends on the total batch and not only on its own chunk.
bool first_gpu_holds_total(const Workload& workload);

// Throws ShapeError where the network rejects the size, and SizeError past what can be counted.
Schedule build_schedule(const Workload& workload, const Hardware& hardware, const GpuShare& share);

// What the same steps launch for one batch. With accumulation, that has its share of the optimizer's step.
StepWork step_work(const Workload& workload, const Hardware& hardware, const GpuShare& share);

// The schedule as far as the end of the first step, and for no card in particular.
Schedule first_step(const Workload& workload, const GpuShare& share);

// A floor under the schedule's needs, from its first step alone. Nothing when a tensor is too large to count
// or to index. Throws ShapeError.
std::optional<Bytes> tensor_floor(const Workload& workload, const GpuShare& share);

// The network's input for one test scale, by the trainer's rule.
Size test_input(const Model& model, Size image, double scale);
// The same for validation, or a test that asks for no scales.
Size plain_test_input(const Model& model, Size image);

}  // namespace plan
