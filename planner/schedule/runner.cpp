#include "schedule/runner.hpp"

#include <utility>

#include "model/ops/common.hpp"

namespace plan {
namespace {

std::optional<DType> autocast_in(const Node& node, std::optional<DType> around) {
  switch (node.mode.autocast) {
    case Autocast::off: return std::nullopt;
    case Autocast::float16: return DType::float16;
    case Autocast::bfloat16: return DType::bfloat16;
    case Autocast::as_run: break;
  }
  return around;
}

// The gradient of a view that was changed in place is spread over its base. That is copied, and the change's
// own backward runs on yet another copy (AsStridedBackward and CopySlices).
void detour_through_base(Tape& tape, Tensor& view, const Tensor& overwritten, bool is_sum) {
  const Tensor changed = view;
  tape.record({&view}, {&changed, &overwritten}, {}, [is_sum](Backward& pass) {
    const Layout& layout = pass.input(0);
    // A sum hands that last copy, which is contiguous, on to its other operand.
    pass.results[is_sum ? 1 : 0] = pass.tape.allocate_like(layout);
    if (is_sum) pass.results[0] = pass.tape.allocate(packed(layout.shape, layout.dtype));
    ops::temporaries(pass.tape, layout, is_sum ? 0 : 2);
  });
  const Tensor copied = view;
  tape.record({&view}, {&copied}, {},
              [](Backward& pass) { pass.results[0] = pass.tape.allocate_like(pass.input(0)); });
}

void follow_overwriting(Tape& tape, const Node& node, const Tensors& live, Tensor& result) {
  for (const Value& argument : node.arguments) {
    if (!argument.is_tensor() || live[argument.tensor().id].storage != result.storage) continue;
    const Tensor& overwritten = live[argument.tensor().id];
    result.is_whole_view = overwritten.is_whole_view;
    if (node.mode.no_grad) {
      result.edge = overwritten.edge;  // Without gradients, it keeps the history that it had.
    } else if (overwritten.is_whole_view && result.edge.node != overwritten.edge.node) {
      detour_through_base(tape, result, overwritten, node.op->signature.name == "add");
    }
    return;
  }
}

}  // namespace

struct Runner::DroppedSaves {
  Operands operands;
  std::shared_ptr<GradNode> inputs;
  std::vector<std::weak_ptr<GradNode>> savers;  // In the order they saved.
  std::optional<Stop> stop;
  bool are_restored = false;
};

void Runner::run(const Stretch& stretch, bool grad) {
  const std::vector<Checkpoint>& checkpoints = stretch.program.checkpoints;
  size_t next = grad ? stretch.first_checkpoint : checkpoints.size();
  for (size_t index = stretch.first;
       index < stretch.last && (stretch.is_done == nullptr || !*stretch.is_done);) {
    while (next < checkpoints.size() && checkpoints[next].span->first < index) ++next;
    if (next == checkpoints.size() || checkpoints[next].span->first > index) {
      run_node(stretch.program, index++, grad);
      continue;
    }
    checkpoints[next].reentrant ? run_reentrant(stretch.program, next)
                                : run_without_reentry(stretch.program, next, stretch.is_done);
    index = checkpoints[next].span->last;
  }
}

void Runner::run_node(const RunnableGraph& program, size_t index, bool grad) {
  const Node& node = program.graph->nodes[index];
  auto next_weight = node.weights.begin();
  const Call::WeightSource source = [&next_weight, &program](std::string_view /*suffix*/,
                                                             const Layout& /*layout*/, WeightRole /*role*/) {
    return program.weights[*next_weight++]->value;
  };
  tape_.layer = static_cast<int>(program.first_layer + index);
  tape_.grad_enabled = grad && !node.mode.no_grad;
  tape_.autocast = autocast_in(node, autocast);
  // Autocast keeps the weights that it has cast until its outermost use ends.
  if (!autocast && node.mode.autocast == Autocast::as_run) tape_.cast_weights.clear();
  storages_before_layer_ = tape_.trace.storages.size();
  if (stop_ && stop_->layer == tape_.layer) tape_.activations_before_stop = stop_->activations;
  Call call{tape_, *node.op, node.arguments, live, source};
  node.op->run(call, results_);
  tape_.activations_before_stop.reset();
  if (node.overwrites) follow_overwriting(tape_, node, live, results_[0]);
  for (size_t i = 0; i < results_.size(); ++i) live[node.outputs[i]] = std::move(results_[i]);
  results_.clear();
  for (const int id : node.releases) let_go(live[id]);
  Bytes made = 0;
  for (size_t id = storages_before_layer_; id < tape_.trace.storages.size(); ++id) {
    const StorageInfo& storage = tape_.trace.storages[id];
    if (storage.category == Category::activations) made += storage.bytes;
  }
  Bytes& activation_bytes = layers_[tape_.layer].activation_bytes;
  if (!tape_.recomputing) activation_bytes = std::max(activation_bytes, made);
}

Runner::Stretch Runner::inside(const RunnableGraph& program, size_t checkpoint, const bool* is_done) {
  const Span& span = *program.checkpoints[checkpoint].span;
  return {.program = program,
          .first = span.first,
          .last = span.last,
          .first_checkpoint = checkpoint + 1,
          .is_done = is_done};
}

Runner::Operands Runner::operands_of(const Checkpoint& checkpoint, Tensors& inputs) const {
  Operands operands;
  for (const int id : checkpoint.operands) {
    const Tensor& tensor = live[id];
    const bool is_leaf = !tensor.needs_grad() || tensor.edge.node->is_weight;
    if (is_leaf && tape_.trace.storages[tensor.storage->id].category == Category::weights) {
      operands.weights.emplace_back(id, tensor);
      continue;
    }
    operands.input_ids.push_back(id);
    operands.needs_grad.push_back(tensor.needs_grad());
    inputs.push_back(tensor);
  }
  return operands;
}

Tensors Runner::run_again(const Stretch& stretch, const Operands& operands, const Tensors& inputs,
                          const std::vector<int>& wanted) {
  const int outer_layer = tape_.layer;
  for (const auto& [id, weight] : operands.weights) live[id] = weight;
  for (size_t i = 0; i < inputs.size(); ++i) live[operands.input_ids[i]] = inputs[i];
  tape_.recomputing = true;
  run(stretch, true);
  tape_.recomputing = false;
  tape_.grad_enabled = false;
  tape_.layer = outer_layer;
  tape_.cast_weights.clear();
  Tensors results;
  for (const int id : wanted) results.push_back(live[id]);
  for (size_t index = stretch.first; index < stretch.last; ++index) {
    for (const int id : stretch.program.graph->nodes[index].outputs) let_go(live[id]);
  }
  for (const int id : stretch.program.checkpoints[stretch.first_checkpoint - 1].operands) let_go(live[id]);
  return results;
}

// The graph is built as usual, but what its nodes save is dropped. The inputs stay until the last of those
// nodes has run.
void Runner::run_without_reentry(const RunnableGraph& program, size_t checkpoint, const bool* is_done) {
  Tensors inputs;
  const auto dropped = std::make_shared<DroppedSaves>();
  dropped->operands = operands_of(program.checkpoints[checkpoint], inputs);
  dropped->inputs = tape_.keep(inputs);
  const auto recompute = std::make_shared<std::function<void()>>(
      [this, &program, checkpoint, dropped] { restore(program, checkpoint, *dropped); });
  auto outer = std::exchange(tape_.on_save, [&](const std::shared_ptr<GradNode>& node, const Tensor* output) {
    dropped->stop = stop_before(output, node->saved);
    node->saved.clear();
    node->recompute = recompute;
    dropped->savers.push_back(node);
  });
  run(inside(program, checkpoint, is_done), true);
  tape_.on_save = std::move(outer);
}

std::optional<Runner::Stop> Runner::stop_before(const Tensor* output, const Tensors& saved) const {
  if (output == nullptr) return std::nullopt;
  const int id = output->storage->id;
  const auto is_result = [&](const Tensor& tensor) { return tensor.defined() && tensor.storage->id >= id; };
  if (id < static_cast<int>(storages_before_layer_) || std::any_of(saved.begin(), saved.end(), is_result))
    return std::nullopt;
  const auto is_activation = [](const StorageInfo& info) { return info.category == Category::activations; };
  const StorageInfo* storages = tape_.trace.storages.data();
  return Stop{.layer = tape_.layer,
              .activations = static_cast<int>(
                  std::count_if(storages + storages_before_layer_, storages + id, is_activation))};
}

// The second run stops with the last layer that saves anything.
void Runner::restore(const RunnableGraph& program, size_t checkpoint, DroppedSaves& dropped) {
  if (std::exchange(dropped.are_restored, true)) return;
  dropped.inputs->restore_saved();
  Tensors inputs = dropped.inputs->saved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (dropped.operands.needs_grad[i]) inputs[i].edge.node = std::make_shared<GradNode>();
  }
  size_t next = 0;
  bool is_done = false;
  tape_.on_save = [&](const std::shared_ptr<GradNode>& node, const Tensor* /*output*/) {
    if (is_done) return;
    if (const auto original = dropped.savers[next].lock()) original->saved = std::exchange(node->saved, {});
    is_done = ++next == dropped.savers.size();
  };
  stop_ = dropped.stop;
  run_again(inside(program, checkpoint, &is_done), dropped.operands, inputs, {});
  stop_.reset();
  tape_.on_save = nullptr;
}

// The layers run without gradients, and one node stands for them all.
void Runner::run_reentrant(const RunnableGraph& program, size_t checkpoint) {
  const Stretch stretch = inside(program, checkpoint);
  Tensors inputs;
  const Operands operands = operands_of(program.checkpoints[checkpoint], inputs);
  run(stretch, false);
  std::vector<int> output_ids;
  std::vector<Tensor*> outputs;
  for (size_t index = stretch.first; index < stretch.last; ++index) {
    for (const int id : program.graph->nodes[index].outputs) {
      if (!live[id].defined() || !is_float(live[id].dtype) || program.graph->is_weight[id]) continue;
      live[id].edge = {};
      output_ids.push_back(id);
      outputs.push_back(&live[id]);
    }
  }
  tape_.grad_enabled = true;
  tape_.record(outputs, ops::pointers_to(inputs), ops::pointers_to(inputs),
               [this, stretch, operands, output_ids](Backward& pass) {
                 differentiate_again(stretch, operands, output_ids, pass);
               });
}

// A whole backward pass inside one node, which holds the outputs and their gradients to its end.
void Runner::differentiate_again(const Stretch& stretch, const Operands& operands,
                                 const std::vector<int>& output_ids, Backward& pass) {
  Tensors inputs = pass.node.saved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!pass.needs(i)) continue;
    Tape::make_leaf(inputs[i], [&pass, i](Tensor grad) {
      if (!pass.results[i].defined())
        pass.results[i] = pass.tape.adopt_gradient(pass.input(i), std::move(grad), Category::gradients);
    });
  }
  const Tensors outputs = run_again(stretch, operands, inputs, output_ids);
  Tensors grads = pass.node.grads;
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) grads[i] = tape_.allocate(packed(outputs[i].shape, outputs[i].dtype));
  }
  tape_.backward(outputs, grads);
}

}  // namespace plan
