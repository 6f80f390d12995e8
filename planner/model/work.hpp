#pragma once

#include "model/trace.hpp"

namespace plan {

// One launch on the card: what it computes and what it moves, whichever card that is.
struct Kernel {
  // Each kind reaches its own share of a card's rates.
  enum class Kind : uint8_t {
    convolution,
    winograd,  // A 3x3 convolution of stride 1, which can be done with fewer multiplications.
    grouped,
    product,
    attention,
    depthwise,
    depthwise_last,  // In float32 with the channels last, where PyTorch leaves its own kernels for cuDNN's.
    batch_norm,
    batch_norm_last,  // With the channels last.
    frozen_norm,      // Batch norm with given statistics.
    row_norm,         // And softmax.
    resampling,       // Pooling and interpolation.
    reduction,
    strided,  // Element by element, on operands that lie differently.
    elementwise,
  };

  Kind kind = Kind::elementwise;
  DType dtype = DType::float32;
  bool may_use_tf32 = false;
  bool needs_turning = false;  // Tensor cores would need its operands with the channels last.
  double operations = 0;       // Two for each multiply-add. Kinds from batch_norm on only move data.
  double traffic_bytes = 0;    // Read and written.
  double width = 1;            // The shortest side of its matrices. Short ones leave tiles part empty.
  double results = 1;  // The sums that can be worked out side by side. Few leave multiprocessors idle.

  // The tape fills these in.
  Phase phase = Phase::forward;
  int cudnn_operation = kNone;
  double times = 1;  // In one step.
};
PLAN_ENUM_NAMES(Kernel::Kind, "convolution", "winograd", "grouped", "product", "attention", "depthwise",
                "depthwise_last", "batch_norm", "batch_norm_last", "frozen_norm", "row_norm", "resampling",
                "reduction", "strided", "elementwise")
inline constexpr size_t kKernelKinds = 15;

// What one GPU exchanges with the others in a step.
struct LinkTraffic {
  Bytes all_reduced_bytes = 0;  // While the backward pass goes on.
  Bytes shared_bytes = 0;       // Weights from the first GPU and gradients to it, which all wait for.
  Bytes own_bytes = 0;          // Its chunk from the first GPU, and its outputs back.
  int64_t rendezvous = 0;       // Small exchanges, at each of which it waits for the others.
};

// One batch on one GPU, or one image at every test scale.
struct StepWork {
  std::vector<Kernel> kernels;
  std::vector<CudnnOperation> cudnn_operations;
  LinkTraffic link;
};

// A convolution in any direction, or a batch norm that takes the batch's own statistics.
Kernel kernel_of(const CudnnOperation& operation);

// So many products of a rows x depth matrix and a depth x columns one.
struct ProductShape {
  int64_t count = 1;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};
Kernel product_kernel(const ProductShape& shape, DType dtype, bool may_use_tf32);

// One of the fused kernels, which never write the scores. Shapes are batch x heads x length x width.
Kernel attention_kernel(const Dims& query, const Dims& value, DType dtype, bool is_backward);

}  // namespace plan
