// The backward pass, in the order and with the buffer reuse of PyTorch's autograd engine.
#include <limits>
#include <utility>

#include "model/tape.hpp"

namespace plan {
namespace {

using NodePointer = std::shared_ptr<GradNode>;

bool runs_later(const NodePointer& a, const NodePointer& b) { return a->sequence < b->sequence; }

void count_dependencies(const Tensors& roots) {
  std::vector<GradNode*> pending;
  const auto reach = [&](GradNode* node) {
    if (node != nullptr && node->waiting_for++ == 0) pending.push_back(node);
  };
  for (const Tensor& root : roots) reach(root.edge.node.get());
  while (!pending.empty()) {
    const GradNode* node = pending.back();
    pending.pop_back();
    for (const GradNode::Input& input : node->inputs) reach(input.edge.node.get());
  }
}

void arrive(const NodePointer& node, std::vector<NodePointer>& ready) {
  if (--node->waiting_for > 0) return;
  ready.push_back(node);
  std::push_heap(ready.begin(), ready.end(), runs_later);
}

}  // namespace

const Tensor& Backward::grad(size_t output) const { return node.grads[output]; }
const Tensor& Backward::saved(size_t index) const { return node.saved[index]; }
const Layout& Backward::input(size_t index) const { return node.inputs[index].layout; }
bool Backward::needs(size_t index) const { return node.inputs[index].edge.node != nullptr; }

// A loop, since a chain of destructors as long as the network would overflow the stack.
GradNode::~GradNode() {
  saved.clear();
  while (!inputs.empty()) {
    const NodePointer last = std::move(inputs.back().edge.node);
    inputs.pop_back();
    if (last.use_count() != 1) continue;
    std::move(last->inputs.begin(), last->inputs.end(), std::back_inserter(inputs));
    last->inputs.clear();
  }
}

void Tape::record(TensorList<Tensor*> outputs, TensorList<const Tensor*> inputs,
                  TensorList<const Tensor*> saved, BackwardRule rule) {
  if (settings.counts_work) {
    for (const Tensor* output : outputs) sweep_if_unwritten(inputs, *output);
  }
  const auto needs_grad = [](const Tensor* tensor) { return tensor->needs_grad(); };
  if (!grad_enabled || outputs.empty() || !is_float(outputs[0]->dtype) ||
      std::none_of(inputs.begin(), inputs.end(), needs_grad)) {
    return;
  }
  const auto node = std::make_shared<GradNode>();
  node->sequence = next_sequence_++;
  node->layer = layer;
  node->rule = std::move(rule);
  node->grads.resize(outputs.size());
  node->inputs.reserve(inputs.size());
  node->saved.reserve(saved.size());
  for (const Tensor* input : inputs) node->inputs.push_back({input->edge, *input});
  for (const Tensor* tensor : saved) node->saved.push_back(tensor->detached());
  finish_saving(node, outputs[0]);
  for (size_t slot = 0; slot < outputs.size(); ++slot) outputs[slot]->edge = {node, static_cast<int>(slot)};
}

NodePointer Tape::keep(const Tensors& tensors) {
  auto node = std::make_shared<GradNode>();
  for (const Tensor& tensor : tensors) node->saved.push_back(tensor.detached());
  finish_saving(node, nullptr);
  return node;
}

void Tape::finish_saving(const NodePointer& node, const Tensor* output) {
  if (on_save && std::any_of(node->saved.begin(), node->saved.end(), std::mem_fn(&Tensor::defined)))
    on_save(node, output);
  for (const Tensor& tensor : node->saved) {
    if (!tensor.defined()) continue;
    const StorageInfo& info = trace.storages[tensor.storage->id];
    if (info.category != Category::weights && !std::exchange(tensor.storage->saved, true))
      saved_bytes += info.bytes;
  }
}

Tensor Tape::adopt_gradient(const Layout& leaf, Tensor grad, Category category) {
  bool taken = grad.storage.use_count() == 1;
  const Layout wanted = laid_out_like(leaf.shape, leaf.dtype, {&leaf});
  for (int axis = 0; axis < leaf.rank(); ++axis)
    taken = taken && (leaf.shape[axis] == 1 || wanted.strides[axis] == grad.strides[axis]);
  if (taken) {
    relabel(grad, category);
    return grad;
  }
  Tensor copy = allocate(wanted, category);
  sweep({&grad}, {&copy});
  return copy;
}

void Tape::make_leaf(Tensor& weight, std::function<void(Tensor)> receive) {
  const auto node = std::make_shared<GradNode>();
  node->sequence = std::numeric_limits<int64_t>::max();
  node->is_weight = true;
  node->grads.resize(1);
  node->rule = [receive = std::move(receive), leaf = node.get()](Backward& /*pass*/) {
    receive(std::exchange(leaf->grads[0], {}));
  };
  weight.edge = {node, 0};
}

void Tape::deliver(const Edge& edge, Tensor grad) {
  Tensor& sum = edge.node->grads[edge.slot];
  if (!sum.defined()) {
    sum = std::move(grad);
    return;
  }
  sweep({&sum, &grad}, {&sum});
  if (!behaviours.sums_gradients_in_place || sum.storage.use_count() > 1 || sum.is_whole_view ||
      !sum.is_dense()) {
    // A view keeps its base alive, so its storage too has a second user (can_accumulate_inplace).
    sum = allocate(laid_out_like(sum.shape, sum.dtype, {&sum, &grad}));
    sum.storage->is_written = true;
  }
}

void Tape::run_node(GradNode& node, std::vector<NodePointer>& ready) {
  if (!node.is_weight) layer = node.layer;
  Backward pass{.tape = *this, .node = node, .results = std::move(spare_results_)};
  pass.results.resize(node.inputs.size());
  if (std::any_of(node.grads.begin(), node.grads.end(), std::mem_fn(&Tensor::defined))) {
    node.restore_saved();
    node.rule(pass);
    if (settings.counts_work) sweep_unwritten_gradients(pass);
    if (node.recompute) node.saved.clear();  // The rule alone had what was recomputed.
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Tensor& result = pass.results[i];
    if (!pass.needs(i)) result = {};
    if (!result.defined()) continue;
    const Layout& wanted = pass.input(i);
    if (result.elements() != wanted.elements()) result = sum_to(result, wanted.shape);
    if (result.shape != wanted.shape) static_cast<Layout&>(result) = packed(wanted.shape, result.dtype);
    if (result.dtype != wanted.dtype)
      result = copy_of(result, laid_out_like(result.shape, wanted.dtype, {&result}));
    if (node.inputs[i].edge.node->is_weight && result.storage.use_count() == 1) {
      relabel(result, Category::weight_gradients);
    }
  }
  for (Tensor& grad : node.grads) grad = {};
  node.saved.clear();
  node.recompute.reset();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!pass.needs(i)) continue;
    if (pass.results[i].defined()) deliver(node.inputs[i].edge, std::move(pass.results[i]));
    arrive(node.inputs[i].edge.node, ready);
  }
  node.inputs.clear();
  pass.results.clear();
  spare_results_ = std::move(pass.results);
}

void Tape::backward(const Tensors& roots, Tensors seeds) {
  const bool was_enabled = std::exchange(grad_enabled, false);
  const bool is_nested = std::exchange(in_backward_, true);
  const int outer_layer = is_nested ? layer : kNone;
  count_dependencies(roots);
  std::vector<NodePointer> ready;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (!roots[i].needs_grad()) continue;
    deliver(roots[i].edge, std::move(seeds[i]));
    arrive(roots[i].edge.node, ready);
  }
  while (!ready.empty()) {
    std::pop_heap(ready.begin(), ready.end(), runs_later);
    const NodePointer node = std::move(ready.back());
    ready.pop_back();
    run_node(*node, ready);
  }
  in_backward_ = is_nested;
  grad_enabled = was_enabled;
  layer = outer_layer;
}

}  // namespace plan
