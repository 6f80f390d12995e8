#pragma once

#include "model/recomputation.hpp"
#include "schedule/parameters.hpp"

namespace plan {

// A graph with its weights on the device.
struct RunnableGraph {
  const Graph* graph;
  std::vector<Parameters::Entry*> weights;
  size_t first_layer;  // In the schedule's list.
  std::vector<Checkpoint> checkpoints;
};

// In the order of a tensor's destructor: what its history keeps goes before its own memory.
inline void let_go(Tensor& tensor) {
  tensor.edge.node.reset();
  tensor.storage.reset();
}

// Runs a program's layers on a tape, and again in the backward pass where they are checkpointed. Both forms
// follow torch/utils/checkpoint.py.
class Runner {
 public:
  Runner(Tape& tape, std::vector<Layer>& layers)
      : autocast(tape.settings.autocast), tape_(tape), layers_(layers) {}

  // The program must last until the backward pass is over.
  void run(const RunnableGraph& program, size_t first, size_t last, bool grad) {
    run({.program = program, .first = first, .last = last}, grad);
  }

  Tensors live;                   // By their number in the graph that is running.
  std::optional<DType> autocast;  // Of the loop around the network.

 private:
  struct Stretch {
    const RunnableGraph& program;
    size_t first;
    size_t last;
    size_t first_checkpoint = 0;  // Those before it are around the stretch, or over.
    const bool* is_done = nullptr;
  };
  // What a checkpoint's second run starts from. Weights are as they were, and the rest are saved.
  struct Operands {
    std::vector<std::pair<int, Tensor>> weights;
    std::vector<int> input_ids;
    std::vector<bool> needs_grad;
  };
  // PyTorch saves operands before their kernel runs, so a second run that needs no more stops short of it.
  struct Stop {
    int layer = kNone;
    int activations = 0;  // That the layer makes first.
  };
  struct DroppedSaves;

  void run(const Stretch& stretch, bool grad);
  void run_node(const RunnableGraph& program, size_t index, bool grad);
  static Stretch inside(const RunnableGraph& program, size_t checkpoint, const bool* is_done = nullptr);
  Operands operands_of(const Checkpoint& checkpoint, Tensors& inputs) const;
  // Gives the tensors with the ids in `wanted`, and leaves nothing in `live`.
  Tensors run_again(const Stretch& stretch, const Operands& operands, const Tensors& inputs,
                    const std::vector<int>& wanted);
  void run_without_reentry(const RunnableGraph& program, size_t checkpoint, const bool* is_done);
  std::optional<Stop> stop_before(const Tensor* output, const Tensors& saved) const;
  void restore(const RunnableGraph& program, size_t checkpoint, DroppedSaves& dropped);
  void run_reentrant(const RunnableGraph& program, size_t checkpoint);
  void differentiate_again(const Stretch& stretch, const Operands& operands,
                           const std::vector<int>& output_ids, Backward& pass);

  Tape& tape_;
  std::vector<Layer>& layers_;
  Tensors results_;
  size_t storages_before_layer_ = 0;
  std::optional<Stop> stop_;  // Of the second run that is under way.
};

}  // namespace plan
