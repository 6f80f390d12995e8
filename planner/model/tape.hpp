#pragma once

#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <span>
#include <unordered_map>

#include "model/behaviours.hpp"
#include "model/work.hpp"

namespace plan {

class Tape;
struct GradNode;

// Device memory. Its release is recorded when the last tensor on it goes, exactly as reference counts decide
// in PyTorch.
struct Storage {
  Storage(Tape& owner, int number) : tape(owner), id(number) {}
  ~Storage();
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Tape& tape;
  int id;
  bool counted = false;     // In Tape::tensor_bytes.
  bool saved = false;       // In Tape::saved_bytes.
  bool is_written = false;  // By a kernel that the tape knows of, or before the step.
};

struct Edge {
  std::shared_ptr<GradNode> node;
  int slot = 0;  // Which of the node's outputs.
};

// A tensor without its numbers. It must not outlive its Tape.
struct Tensor : Layout {
  std::shared_ptr<Storage> storage;
  Edge edge;
  bool is_whole_view = false;  // Autograd knows it as a view of another tensor with the same elements.

  bool defined() const { return storage != nullptr; }
  bool needs_grad() const { return edge.node != nullptr; }
  Tensor detached() const { return {*this, storage, {}}; }
};
using Tensors = std::vector<Tensor>;

// Pointers to tensors, for the length of one call: written in braces, which allocates nothing, or from a
// vector.
template <class Pointer>
struct TensorList : std::span<const Pointer> {
  TensorList() = default;
  TensorList(std::initializer_list<Pointer> list) : std::span<const Pointer>(list.begin(), list.size()) {}
  TensorList(const std::vector<Pointer>& list) : std::span<const Pointer>(list) {}
};

// What an operator's backward rule sees. Gradients that are too large or of another type are summed and cast
// afterwards.
struct Backward {
  Tape& tape;
  const GradNode& node;
  Tensors results;  // One for each input; left undefined where none flows.

  const Tensor& grad(size_t output = 0) const;
  const Tensor& saved(size_t index) const;
  const Layout& input(size_t index) const;
  bool needs(size_t index) const;
};
using BackwardRule = std::function<void(Backward&)>;

struct GradNode {
  struct Input {
    Edge edge;
    Layout layout;
  };
  ~GradNode();

  int64_t sequence = 0;  // Of the nodes that are ready, the highest runs first.
  int layer = kNone;
  bool is_weight = false;
  int waiting_for = 0;
  std::vector<Input> inputs;
  Tensors saved;
  Tensors grads;  // One for each output, as they arrive.
  BackwardRule rule;
  // Set where a checkpoint has dropped `saved`. It brings them back, for all the nodes that share it.
  std::shared_ptr<std::function<void()>> recompute;

  void restore_saved() const {
    if (recompute) (*recompute)();
  }
};

struct TapeSettings {
  Behaviours behaviours;
  Hardware hardware;
  DType float_type = DType::float32;  // Of weights and inputs.
  std::optional<DType> autocast;
  bool tf32 = true;
  bool tf32_products = false;
  bool deterministic = false;
  int norm_replicas = 1;     // Over how many GPUs batch norm is synchronised.
  bool counts_work = false;  // Searches of memory have no use for it.
};

// Runs operators on tensors without numbers and writes down what they do to memory, and what they launch.
class Tape {
 public:
  explicit Tape(const TapeSettings& chosen)
      : settings(chosen), behaviours(settings.behaviours), autocast(settings.autocast) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  // An activation, or a gradient while the backward pass runs.
  Tensor allocate(const Layout& layout);
  Tensor allocate(const Layout& layout, Category category, uint8_t stream = 0);
  Tensor allocate_bytes(Bytes bytes, Category category);
  Tensor allocate_like(const Layout& like) {
    return allocate(laid_out_like(like.shape, like.dtype, {&like}));
  }
  // The tensor itself if it is packed that way, else a copy for the length of one operator.
  Tensor packed_scratch(const Tensor& tensor, bool channels_last = false);
  void relabel(const Tensor& tensor, Category category);
  // Takes a tensor that outlives its step out of tensor_bytes.
  void stop_counting(const Tensor& tensor);

  // An operator states its arithmetic and its traffic through these. A result for which it states nothing is
  // taken to come from one element-wise kernel, which reads the inputs that `record` is given; or, in a
  // backward rule, the gradients and what was saved.
  void launch(Kernel kernel, TensorList<const Tensor*> written);
  static void note_written(TensorList<const Tensor*> tensors);
  // A kernel that only moves data. A tensor that it reads twice is listed twice.
  void sweep(TensorList<const Tensor*> read, TensorList<const Tensor*> written,
             Kernel::Kind kind = Kernel::Kind::elementwise) {
    if (settings.counts_work) add_sweep(kind, read, written);
  }
  Tensor copy_of(const Tensor& tensor, const Layout& layout);

  // It launches the operation's kernel too.
  void call_library(const CudnnOperation& operation, std::array<const Tensor*, 3> operands,
                    const Tensor* reserve = nullptr);
  void use_blas(bool lt);
  // For reducing `tensor` to `shape`, with partial results of this size.
  void reduction_scratch(const Layout& tensor, const Dims& shape, Bytes accumulator_bytes);
  void break_limit(BrokenLimit::Kind kind);
  void begin_phase(Phase phase);
  Trace finish();  // Tensors that are still alive stay so in the trace.
  void note(Event::Kind kind, int subject) { trace.events.push_back({kind, subject, layer}); }

  // Connects outputs to inputs if any of those needs a gradient. Undefined tensors may stand among inputs and
  // saved.
  void record(TensorList<Tensor*> outputs, TensorList<const Tensor*> inputs, TensorList<const Tensor*> saved,
              BackwardRule rule);
  // A node outside the graph, which only saves these tensors.
  std::shared_ptr<GradNode> keep(const Tensors& tensors);
  // Makes `weight` a leaf that hands its finished gradient to `receive`.
  static void make_leaf(Tensor& weight, std::function<void(Tensor)> receive);
  // What becomes a leaf's gradient: `grad` itself if it is unshared and laid out as the leaf, else a copy.
  Tensor adopt_gradient(const Layout& leaf, Tensor grad, Category category);
  void backward(const Tensors& roots, Tensors seeds);  // A backward rule may call it again.
  Tensor sum_to(const Tensor& tensor, const Dims& shape);

  // For small records that are made by the thousand and may last as long as the tape. It is first, so as to
  // end last.
  std::pmr::monotonic_buffer_resource arena;
  const TapeSettings settings;
  const Behaviours& behaviours;
  std::optional<DType> autocast;  // Of the pass that is running.
  Trace trace;
  int layer = kNone;
  bool training = false;  // Batch norm and dropout follow this.
  bool grad_enabled = false;
  bool recomputing = false;  // Forward layers are running inside the backward pass.
  // Sees each node that saves a tensor, with its first output if it has any, and may take what it saves away.
  std::function<void(const std::shared_ptr<GradNode>&, const Tensor* output)> on_save;
  // Where a layer is cut short, the activations that it still makes. After those it takes no memory.
  std::optional<int> activations_before_stop;
  double operations = 0;  // Of all the kernels so far.
  StepWork work;
  double times = 1;  // How often in a step the kernels run that are launched now.

  Bytes tensor_bytes = 0;  // Live, without scratch, workspace and communication buffers.
  Bytes peak_tensor_bytes = 0;
  Bytes saved_bytes = 0;  // Live and kept for backward, without weights.
  Bytes live_bytes = 0;   // Live, without scratch and workspace: it only grows with the batch.
  Bytes peak_live_bytes = 0;

  // Weights cast by autocast, by storage, until the forward pass ends.
  std::map<int, Tensor> cast_weights;

 private:
  friend struct Storage;
  void release(const Storage& storage);
  void add_sweep(Kernel::Kind kind, TensorList<const Tensor*> read, TensorList<const Tensor*> written);
  void sweep_if_unwritten(TensorList<const Tensor*> read, const Tensor& result);
  void sweep_unwritten_gradients(const Backward& pass);
  void finish_saving(const std::shared_ptr<GradNode>& node, const Tensor* output);
  bool is_stopped() const { return activations_before_stop.value_or(0) < 0; }
  void run_node(GradNode& node, std::vector<std::shared_ptr<GradNode>>& ready);
  void deliver(const Edge& edge, Tensor grad);

  std::pmr::unordered_map<CudnnOperation, int, CudnnOperationHash> operation_numbers_{&arena};
  int64_t next_sequence_ = 0;
  Phase phase_ = Phase::setup;
  bool in_backward_ = false;
  // The forward and the autograd thread each have their own cuBLAS handle.
  std::array<Tensor, 2> blas_workspaces_;
  std::array<Tensor, 2> lt_workspaces_;
  Tensors spare_results_;  // Each node of the backward pass borrows its capacity.
};

}  // namespace plan
