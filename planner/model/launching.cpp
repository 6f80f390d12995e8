// How a tape writes down the kernels that its operators launch.
#include "model/tape.hpp"

namespace plan {
namespace {

// An expanded tensor is read only once.
double bytes_touched(const Tensor& tensor) {
  return to_double(std::min(tensor.bytes(), tensor.storage->tape.trace.storages[tensor.storage->id].bytes));
}

// PyTorch's vectorised kernels take operands of one shape and order (CUDALoops.cuh).
bool lie_alike(const Layout& a, const Layout& b) {
  if (a.elements() == 1) return true;
  if (a.shape != b.shape || !a.is_dense()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace

void Tape::note_written(TensorList<const Tensor*> tensors) {
  for (const Tensor* tensor : tensors) {
    if (tensor->defined()) tensor->storage->is_written = true;
  }
}

void Tape::launch(Kernel kernel, TensorList<const Tensor*> written) {
  operations += kernel.operations;
  if (!settings.counts_work) return;
  note_written(written);
  if (is_stopped() || kernel.traffic_bytes == 0) return;
  kernel.phase = phase_;
  kernel.times = times;
  work.kernels.push_back(kernel);
}

void Tape::add_sweep(Kernel::Kind kind, TensorList<const Tensor*> read, TensorList<const Tensor*> written) {
  Kernel kernel{.kind = kind, .dtype = written[0]->dtype};
  for (const TensorList<const Tensor*>& tensors : {read, written}) {
    for (const Tensor* tensor : tensors) {
      if (!tensor->defined()) continue;
      kernel.traffic_bytes += bytes_touched(*tensor);
      if (kind == Kernel::Kind::elementwise && !lie_alike(*tensor, *written[0]))
        kernel.kind = Kernel::Kind::strided;
    }
  }
  launch(kernel, written);
}

void Tape::sweep_if_unwritten(TensorList<const Tensor*> read, const Tensor& result) {
  if (result.defined() && !result.storage->is_written) sweep(read, {&result});
}

void Tape::sweep_unwritten_gradients(const Backward& pass) {
  std::vector<const Tensor*> read;
  for (const Tensors* tensors : {&pass.node.grads, &pass.node.saved}) {
    for (const Tensor& tensor : *tensors) read.push_back(&tensor);
  }
  for (const Tensor& result : pass.results) sweep_if_unwritten(read, result);
}

Tensor Tape::copy_of(const Tensor& tensor, const Layout& layout) {
  Tensor copy = allocate(layout);
  sweep({&tensor}, {&copy});
  return copy;
}

}  // namespace plan
