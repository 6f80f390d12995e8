#include "model/tape.hpp"

#include <utility>

#include "model/reduction_launch.hpp"

namespace plan {

Storage::~Storage() { tape.release(*this); }

Tensor Tape::allocate(const Layout& layout) {
  return allocate(layout, in_backward_ && !recomputing ? Category::gradients : Category::activations);
}

Tensor Tape::allocate(const Layout& layout, Category category, uint8_t stream) {
  for (const int64_t size : layout.shape) {
    if (size < 0) throw ShapeError(strf("the shape {} has a negative size", format_shape(layout.shape)));
  }
  if (activations_before_stop && category == Category::activations) --*activations_before_stop;
  const Bytes bytes = is_stopped() ? 0 : layout.bytes();
  if (bytes > limits::kTensorBytes || live_bytes > 64 * limits::kTensorBytes) {
    throw SizeError(strf("a tensor of {} takes the network past the size limit of {}",
                         format_shape(layout.shape), format_bytes(limits::kTensorBytes)));
  }
  const std::pmr::polymorphic_allocator<> in_arena(&arena);
  Tensor tensor{layout, std::allocate_shared<Storage>(in_arena, *this, trace.storages.size()), {}};
  trace.storages.push_back({bytes, category, stream});
  tensor.storage->is_written = category == Category::weights || category == Category::inputs;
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
  Tensor copy = allocate(packed(tensor.shape, tensor.dtype, channels_last), Category::scratch);
  sweep({&tensor}, {&copy});
  return copy;
}

void Tape::relabel(const Tensor& tensor, Category category) {
  trace.storages[tensor.storage->id].category = category;
}

void Tape::stop_counting(const Tensor& tensor) {
  if (std::exchange(tensor.storage->counted, false)) tensor_bytes -= trace.storages[tensor.storage->id].bytes;
}

void Tape::call_library(const CudnnOperation& operation, std::array<const Tensor*, 3> operands,
                        const Tensor* reserve) {
  if (is_stopped()) return;
  const auto [entry, added] = operation_numbers_.try_emplace(operation, trace.operations.size());
  if (added) trace.operations.push_back(operation);
  note(Event::Kind::call, static_cast<int>(trace.calls.size()));
  trace.calls.push_back({entry->second,
                         {operands[0]->storage->id, operands[1]->storage->id, operands[2]->storage->id},
                         reserve != nullptr ? reserve->storage->id : kNone,
                         recomputing});
  Kernel kernel = kernel_of(operation);
  kernel.cudnn_operation = entry->second;
  launch(kernel, {operands[0], operands[1], operands[2]});
}

// Sizes from PyTorch's CublasHandlePool.cpp and CUDABlas.cpp.
void Tape::use_blas(bool lt) {
  if (is_stopped()) return;
  const size_t thread = in_backward_ ? 1 : 0;
  const bool is_kept = behaviours.keeps_blas_workspace;
  if (behaviours.blas_workspace && !blas_workspaces_[thread].defined() && (is_kept || !lt)) {
    const int capability = settings.hardware.capability;
    const bool large = capability == 90 || (capability > 90 && behaviours.large_blas_workspace_after_hopper);
    const Bytes usual_bytes = large ? 32 * kMiB : 8 * kMiB + 128 * kKiB;
    const Tensor workspace =
        allocate_bytes(behaviours.blas_workspace_bytes.value_or(usual_bytes), Category::workspace);
    if (is_kept) blas_workspaces_[thread] = workspace;
  }
  if (lt && behaviours.lt_workspace != Behaviours::LtWorkspace::none && !lt_workspaces_[thread].defined()) {
    const Tensor workspace = allocate_bytes(kMiB, Category::workspace);
    if (behaviours.lt_workspace == Behaviours::LtWorkspace::kept) lt_workspaces_[thread] = workspace;
  }
}

void Tape::reduction_scratch(const Layout& tensor, const Dims& shape, Bytes accumulator_bytes) {
  const ReductionScratch scratch = scratch_for_reduction(tensor, shape, accumulator_bytes, settings.hardware);
  if (scratch.partial_bytes == 0) return;
  const Tensor partial_results = allocate_bytes(scratch.partial_bytes, Category::scratch);
  const Tensor semaphores = allocate_bytes(scratch.semaphore_bytes, Category::scratch);
}

Tensor Tape::sum_to(const Tensor& tensor, const Dims& shape) {
  Tensor sum = allocate(packed(shape, tensor.dtype));
  reduction_scratch(tensor, shape, std::max<Bytes>(element_bytes(tensor.dtype), 4));
  sweep({&tensor}, {&sum}, Kernel::Kind::reduction);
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
  phase_ = phase;
  note(Event::Kind::phase, static_cast<int>(phase));
}

}  // namespace plan
