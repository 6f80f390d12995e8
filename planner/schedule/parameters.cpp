#include "schedule/parameters.hpp"

namespace plan {
namespace {

// Tensors the size of a parameter, from torch/optim.
struct OptimizerCost {
  int state = 0;
  int foreach_temporaries = 0;    // For all parameters at once.
  int loop_temporaries = 0;       // For one parameter at a time.
  bool decay_copy_lasts = false;  // Weight decay's copy of the gradients lives through the update.
  int kernels = 1;
  int sweeps = 3;  // How many such tensors those read and write.
};

OptimizerCost cost_of(Optimizer optimizer) {
  switch (optimizer) {
    case Optimizer::sgd: return {.state = 0, .decay_copy_lasts = true};
    case Optimizer::sgd_momentum: return {.state = 1, .decay_copy_lasts = true, .kernels = 3, .sweeps = 8};
    case Optimizer::adam:
    case Optimizer::adamw:
      return {.state = 2, .foreach_temporaries = 1, .loop_temporaries = 2, .kernels = 7, .sweeps = 18};
    case Optimizer::amsgrad:
      return {.state = 3, .foreach_temporaries = 1, .loop_temporaries = 2, .kernels = 8, .sweeps = 21};
    case Optimizer::rmsprop:
      return {.state = 1,
              .foreach_temporaries = 1,
              .loop_temporaries = 1,
              .decay_copy_lasts = true,
              .kernels = 5,
              .sweeps = 13};
    case Optimizer::adagrad:
      return {.state = 1,
              .foreach_temporaries = 2,
              .loop_temporaries = 1,
              .decay_copy_lasts = true,
              .kernels = 5,
              .sweeps = 13};
  }
  return {};
}

}  // namespace

Layout as_stored(const Layout& layout, const Tape& tape, const Workload& workload) {
  return packed(layout.shape, layout.dtype == DType::float32 ? tape.settings.float_type : layout.dtype,
                workload.options.layout == MemoryLayout::nhwc);
}

std::vector<Parameters::Entry*> Parameters::bind(const Graph& graph) {
  std::vector<Entry*> bound;
  bound.reserve(graph.weights.size());
  by_name_.reserve(graph.weights.size());
  for (const Weight& weight : graph.weights) {
    Entry*& known = by_name_[weight.name];
    if (known == nullptr || known->value.shape != weight.layout.shape) {
      Entry& entry = entries.emplace_back();
      known = &entry;
      entry.value = tape_.allocate(as_stored(weight.layout, tape_, workload_), Category::weights);
      entry.trained = weight.role == WeightRole::trained && is_float(weight.layout.dtype);
      entry.is_buffer = weight.role == WeightRole::buffer;
      if (entry.trained) {
        Tape::make_leaf(entry.value, [this, &entry](Tensor grad) {
          return intercept ? intercept(entry, std::move(grad)) : accumulate(entry, std::move(grad));
        });
      }
    }
    bound.push_back(known);
  }
  return bound;
}

// An existing gradient is added to.
void Parameters::accumulate(Entry& entry, Tensor grad) {
  if (!entry.grad.defined())
    entry.grad = tape_.adopt_gradient(entry.value, std::move(grad), Category::weight_gradients);
}

void Parameters::create_state(Entry& entry) {
  while (std::ssize(entry.state) < cost_of(workload_.options.optimizer).state) {
    entry.state.push_back(tape_.allocate(entry.value, Category::optimizer));
  }
}

// Adagrad alone makes its state at once rather than in the first step.
void Parameters::create_optimizer() {
  for (Entry& entry : entries) {
    if (entry.trained && workload_.options.optimizer == Optimizer::adagrad) create_state(entry);
    if (workload_.options.ema) averaged_.push_back(tape_.allocate(entry.value, Category::optimizer));
  }
}

void Parameters::zero_grad() {
  if (!tape_.behaviours.zero_grad_frees) return;
  for (Entry& entry : entries) entry.grad = {};
}

Tensors Parameters::like_each(const std::vector<Entry*>& group) {
  Tensors tensors;
  tensors.reserve(group.size());
  for (const Entry* entry : group) tensors.push_back(tape_.allocate(entry->value, Category::optimizer));
  return tensors;
}

void Parameters::step() {
  const Training& training = workload_.training();
  const OptimizerCost cost = cost_of(workload_.options.optimizer);
  const OptimizerStep how = optimizer_step_of(workload_.options, tape_.behaviours);
  const bool foreach = how == OptimizerStep::foreach;
  std::vector<std::vector<Entry*>> groups;
  for (Entry& entry : entries) {
    if (!entry.grad.defined()) continue;
    // Fused Adam counts its steps on the device, and no fused kernel has temporaries.
    if (how == OptimizerStep::fused && cost.state >= 2 && !entry.steps.defined())
      entry.steps = tape_.allocate(packed({}, DType::float32), Category::optimizer);
    create_state(entry);
    if (how == OptimizerStep::fused) continue;
    if (groups.empty() || !foreach) groups.emplace_back();
    groups.back().push_back(&entry);
  }
  Tensors denominator;  // The loop's variable holds it until the next parameter's is ready.
  for (const std::vector<Entry*>& group : groups) {
    Tensors decayed = training.weight_decay && workload_.options.optimizer != Optimizer::adamw
                          ? like_each(group)
                          : Tensors();
    if (foreach && !cost.decay_copy_lasts) decayed.clear();
    std::vector<Tensors> temporaries(foreach ? cost.foreach_temporaries : cost.loop_temporaries);
    for (Tensors& temporary : temporaries) temporary = like_each(group);
    if (!temporaries.empty()) denominator = std::move(temporaries.back());
  }
}

void Parameters::launch_update(int64_t passes) {
  double bytes = 0;
  double count = 0;
  for (const Entry& entry : entries) {
    bytes += entry.grad.defined() ? to_double(entry.value.bytes()) : 0;
    count += entry.grad.defined() ? 1 : 0;
  }
  if (count == 0) return;
  const auto launch = [&](double kernels, double sweeps, double share_of_steps) {
    tape_.times = kernels * share_of_steps;
    tape_.launch({.traffic_bytes = sweeps * bytes / kernels}, {});
  };
  const double share = 1 / to_double(passes);
  // A gradient that is there already is added to, and one that is never freed is filled with zeros.
  launch(count, 3, tape_.behaviours.zero_grad_frees ? 1 - share : 1);
  if (!tape_.behaviours.zero_grad_frees) launch(count, 1, share);

  const OptimizerCost cost = cost_of(workload_.options.optimizer);
  const OptimizerStep how = optimizer_step_of(workload_.options, tape_.behaviours);
  const double groups = how == OptimizerStep::loop ? count : 1;
  if (how == OptimizerStep::fused) {
    launch(1, 3 + 2 * cost.state, share);
  } else {
    launch(groups * cost.kernels, cost.sweeps, share);
    if (workload_.training().weight_decay || workload_.options.optimizer == Optimizer::adamw)
      launch(groups, 3, share);
  }
  if (workload_.options.ema) launch(groups, 3, share);
  tape_.times = 1;
}

}  // namespace plan
