#include "model/tape.hpp"

#include <bit>
#include <utility>

namespace plan {

Storage::~Storage() { tape.release(*this); }

Tensor Tape::allocate(const Layout& layout) {
  return allocate(layout, in_backward_ && !recomputing ? Category::gradients : Category::activations);
}

Tensor Tape::allocate(const Layout& layout, Category category, uint8_t stream) {
  for (const int64_t size : layout.shape) {
    if (size < 0) throw ShapeError(strf("the shape {} has a negative size", format_shape(layout.shape)));
  }
  const Bytes bytes = layout.bytes();
  if (bytes > limits::kTensorBytes || live_bytes > 64 * limits::kTensorBytes) {
    throw SizeError(strf("a tensor of {} takes the network past the size limit of {}",
                         format_shape(layout.shape), format_bytes(limits::kTensorBytes)));
  }
  const std::pmr::polymorphic_allocator<> in_arena(&arena);
  Tensor tensor{layout, std::allocate_shared<Storage>(in_arena, *this, trace.storages.size()), {}};
  trace.storages.push_back({bytes, category, stream});
  note(Event::Kind::allocate, tensor.storage->id);
  if (outlives_operator(category)) {
    live_bytes += bytes;
    peak_live_bytes = std::max(peak_live_bytes, live_bytes);
  }
  if (is_model_tensor(category)) {
    tensor.storage->counted = true;
    tensor_bytes += bytes;
    peak_tensor_bytes = std::max(peak_tensor_bytes, tensor_bytes);
  }
  return tensor;
}

Tensor Tape::allocate_bytes(Bytes bytes, Category category) {
  return allocate({{bytes}, {1}, DType::uint8}, category);
}

Trace Tape::finish() { return std::exchange(trace, {}); }

void Tape::release(const Storage& storage) {
  if (trace.storages.empty()) return;
  const StorageInfo& info = trace.storages[storage.id];
  note(Event::Kind::release, storage.id);
  if (outlives_operator(info.category)) live_bytes -= info.bytes;
  if (storage.counted) tensor_bytes -= info.bytes;
  if (storage.saved) saved_bytes -= info.bytes;
}

Tensor Tape::packed_scratch(const Tensor& tensor, bool channels_last) {
  if (tensor.is_packed(channels_last)) return tensor.detached();
  return allocate(packed(tensor.shape, tensor.dtype, channels_last), Category::scratch);
}

void Tape::relabel(const Tensor& tensor, Category category) {
  trace.storages[tensor.storage->id].category = category;
}

void Tape::stop_counting(const Tensor& tensor) {
  if (std::exchange(tensor.storage->counted, false)) tensor_bytes -= trace.storages[tensor.storage->id].bytes;
}

void Tape::call_library(const CudnnOperation& operation, std::array<const Tensor*, 3> operands,
                        const Tensor* reserve) {
  const auto [entry, added] = operation_numbers_.try_emplace(operation, trace.operations.size());
  if (added) trace.operations.push_back(operation);
  note(Event::Kind::call, static_cast<int>(trace.calls.size()));
  trace.calls.push_back({entry->second,
                         {operands[0]->storage->id, operands[1]->storage->id, operands[2]->storage->id},
                         reserve != nullptr ? reserve->storage->id : kNone,
                         recomputing});
}

// Sizes from PyTorch's CublasHandlePool.cpp and CUDABlas.cpp.
void Tape::use_blas(bool lt) {
  const size_t thread = in_backward_ ? 1 : 0;
  if (behaviours.blas_workspace && !blas_workspaces_[thread].defined()) {
    const int capability = settings.hardware.capability;
    const bool large = capability == 90 || (capability > 90 && behaviours.large_blas_workspace_after_hopper);
    const Bytes usual_bytes = large ? 32 * kMiB : 8 * kMiB + 128 * kKiB;
    blas_workspaces_[thread] =
        allocate_bytes(behaviours.blas_workspace_bytes.value_or(usual_bytes), Category::workspace);
  }
  if (lt && behaviours.lt_workspace != Behaviours::LtWorkspace::none && !lt_workspaces_[thread].defined()) {
    const Tensor workspace = allocate_bytes(kMiB, Category::workspace);
    if (behaviours.lt_workspace == Behaviours::LtWorkspace::kept) lt_workspaces_[thread] = workspace;
  }
}

// When one output is summed by several thread blocks, they meet in global memory. The launch shape, and so
// the size of that buffer, follows PyTorch's Reduce.cuh.
void Tape::reduction_scratch(int64_t outputs, int64_t inputs_per_output, bool along_innermost) {
  constexpr int64_t kThreads = 512;
  constexpr int64_t kWarp = 32;
  constexpr int64_t kFewestValues = 16;  // For one thread to add up.
  constexpr int64_t kMostValues = 256;
  constexpr Bytes kAccumulatorBytes = 4;
  if (outputs == 0 || inputs_per_output < kMostValues) return;

  const int64_t vector = along_innermost ? 1 : outputs % 4 == 0 ? 4 : outputs % 2 == 0 ? 2 : 1;
  const int64_t threads = kThreads / vector;
  const auto threads_for = [&](int64_t count) {
    return std::min(threads, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count))));
  };
  const int64_t across = threads_for(along_innermost ? inputs_per_output : outputs / vector);
  const int64_t height =
      std::min(threads_for(along_innermost ? outputs : inputs_per_output), threads / std::min(across, kWarp));
  const int64_t width = std::min(across, threads / height);

  const int64_t values = ceil_div(inputs_per_output, along_innermost ? width * height : height);
  const int64_t columns = along_innermost ? outputs : ceil_div(outputs / vector, width);
  const Hardware& card = settings.hardware;
  const int64_t resident_blocks = card.multiprocessors * (card.threads_per_multiprocessor / (width * height));
  if (values < kMostValues || columns > resident_blocks) return;
  const int64_t blocks =
      std::max(std::min(ceil_div(resident_blocks, columns), ceil_div(values, kFewestValues)),
               ceil_div(values, kMostValues));
  if (blocks <= 1) return;
  const Tensor partial_sums = allocate_bytes(
      kAccumulatorBytes * outputs * blocks * (along_innermost ? 1 : width * vector), Category::scratch);
  const Tensor semaphores = allocate_bytes(4 * columns, Category::scratch);
}

Tensor Tape::sum_to(const Tensor& tensor, const Dims& shape) {
  Tensor sum = allocate(packed(shape, tensor.dtype));
  int innermost = kNone;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1 && (innermost == kNone || tensor.strides[axis] <= tensor.strides[innermost])) {
      innermost = axis;
    }
  }
  const int kept_axis = innermost - (tensor.rank() - shape.size());
  const int64_t outputs = shape.product();
  if (outputs > 0)
    reduction_scratch(outputs, tensor.elements() / outputs, kept_axis < 0 || shape[kept_axis] == 1);
  return sum;
}

void Tape::break_limit(BrokenLimit::Kind kind) {
  for (const BrokenLimit& broken : trace.broken_limits) {
    if (broken.kind == kind) return;
  }
  trace.broken_limits.push_back({kind, layer});
}

void Tape::begin_phase(Phase phase) {
  layer = kNone;
  note(Event::Kind::phase, static_cast<int>(phase));
}

}  // namespace plan
