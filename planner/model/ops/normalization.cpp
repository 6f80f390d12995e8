#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

constexpr int64_t kLargestCudnnNormBatch = 880'801;  // PyTorch's Normalization.cpp.

Tensor statistics(Tape& tape, int64_t count) { return tape.allocate(packed({count}, DType::float32)); }

// For PyTorch's own kernels, which do as cuDNN's.
Kernel norm_kernel(CudnnOperation::Kind kind, const Layout& x) {
  return kernel_of(
      {.kind = kind, .dtype = x.dtype, .channels_last = x.suggests_channels_last(), .input = x.shape});
}

void batch_norm_backward(Backward& pass, const std::optional<CudnnOperation>& cudnn) {
  Tape& tape = pass.tape;
  // With frozen statistics the gradient is always packed channels first.
  const bool channels_last = pass.saved(1).defined() && pass.saved(0).suggests_channels_last();
  const Tensor grad = cudnn ? tape.packed_scratch(pass.grad(), channels_last) : pass.grad();
  const Tensor input = cudnn ? tape.packed_scratch(pass.saved(0), channels_last) : pass.saved(0);
  pass.results[0] = tape.allocate(packed(input.shape, input.dtype, channels_last));
  for (const size_t i : {1, 2}) {
    if (pass.needs(i)) pass.results[i] = tape.allocate_like(pass.input(i));
  }
  if (!cudnn)
    return tape.launch(norm_kernel(CudnnOperation::Kind::norm_backward, input), pointers_to(pass.results));
  CudnnOperation operation = *cudnn;
  operation.kind = CudnnOperation::Kind::norm_backward;
  tape.call_library(operation, {&input, &pass.results[0], &grad}, &pass.saved(3));
  Tape::note_written(pointers_to(pass.results));  // The weights' gradients come from that call too.
}

// Synchronised batch norm gathers every GPU's mean, inverse deviation and count.
void exchange_statistics(Tape& tape, int64_t channels) {
  const Bytes one_gpu = (2 * channels + 1) * element_bytes(DType::float32);
  const Tensor own = tape.allocate_bytes(one_gpu, Category::scratch);
  const Tensor all =
      tape.allocate_bytes(checked_mul(one_gpu, tape.settings.norm_replicas), Category::scratch);
  tape.work.link.rendezvous += tape.grad_enabled ? 2 : 1;  // Backward sums its own statistics too.
}

Tensor normalize_channels(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias,
                          bool own_statistics, int replicas) {
  const int64_t channels = x.shape[1];
  if (own_statistics && replicas == 1 && x.elements() == channels &&
      tape.behaviours.needs_two_values_per_channel) {
    tape.break_limit(BrokenLimit::Kind::one_value_per_channel);
  }
  const bool channels_last = tape.behaviours.channels_last && x.suggests_channels_last();
  const bool cudnn = x.rank() >= 3 && x.dtype != DType::bfloat16 && weight.defined() && bias.defined() &&
                     weight.dtype == DType::float32 && x.shape[0] <= kLargestCudnnNormBatch &&
                     x.elements() < kMostIndexed && x.elements() > 0 && replicas == 1;
  const Tensor input = cudnn ? contiguous(tape, x, channels_last) : x;
  Tensor y = tape.allocate(packed(x.shape, x.dtype, channels_last));
  Tensor mean;
  Tensor inverse_deviation;
  Tensor reserve;
  std::optional<CudnnOperation> operation;
  if (own_statistics) {
    mean = statistics(tape, channels);
    inverse_deviation = statistics(tape, channels);
    if (replicas > 1) exchange_statistics(tape, channels);
  }
  if (own_statistics && cudnn) {
    operation = CudnnOperation{.kind = CudnnOperation::Kind::norm_forward,
                               .dtype = x.dtype,
                               .channels_last = channels_last,
                               .input = x.shape};
    reserve = tape.allocate_bytes(0, Category::activations);
    tape.call_library(*operation, {&input, &input, &y}, &reserve);
  } else if (own_statistics) {
    tape.launch(norm_kernel(CudnnOperation::Kind::norm_forward, x), {&y});
  } else {
    tape.sweep({&input}, {&y}, Kernel::Kind::frozen_norm);
  }
  if (tape.grad_enabled) {
    tape.record({&y}, {&input, &weight, &bias}, {&input, &mean, &inverse_deviation, &reserve, &weight},
                [operation](Backward& pass) { batch_norm_backward(pass, operation); });
  }
  return y;
}

Tensor batch_norm(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  require_rank(x, 2, 5);
  const Tensor weight = call.weight("weight", {x.shape[1]});
  const Tensor bias = call.weight("bias", {x.shape[1]});
  if (call.flag("buffers")) {
    for (const char* name : {"running_mean", "running_var"}) {
      call.weight_source(name, packed({x.shape[1]}, tape.settings.float_type), WeightRole::buffer);
    }
    call.weight_source("num_batches_tracked", packed({}, DType::int64), WeightRole::buffer);
  }
  const bool own_statistics = tape.training && !call.flag("frozen");
  if (own_statistics && call.flag("buffers") && !tape.behaviours.batch_counter_in_place) {
    tape.allocate(packed({}, DType::int64), Category::scratch);
  }
  return normalize_channels(tape, x, weight, bias, own_statistics,
                            own_statistics ? tape.settings.norm_replicas : 1);
}

// PyTorch folds the batch into the channels and runs batch norm.
Tensor instance_norm(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  require_rank(x, 3, 5);
  const int64_t maps = x.shape[0] * x.shape[1];
  const auto for_each_map = [&](const Tensor& affine) {
    if (!affine.defined()) return affine;
    Tensor repeated = tape.allocate(packed({maps}, affine.dtype));
    tape.record({&repeated}, {&affine}, {}, fresh_gradients);
    return repeated;
  };
  const Tensor weight = for_each_map(call.weight("weight", {x.shape[1]}));
  const Tensor bias = for_each_map(call.weight("bias", {x.shape[1]}));
  const Tensor folded =
      reshape(tape, contiguous(tape, x), Dims{1, maps}.followed_by(x.shape.range(2, x.rank())));
  const Tensor y = normalize_channels(tape, folded, weight, bias, true, 1);
  return as_view_of(y, reshape(tape, y, x.shape));
}

// Over very many short rows, each thread block sums its own share first (layer_norm_kernel.cu).
void partial_weight_gradients(Backward& pass) {
  constexpr int64_t kFewRows = 65'536;
  constexpr int64_t kMostBlocks = 32'768;
  constexpr int64_t kBlockSide = 32;
  const int64_t width = pass.needs(1) ? pass.input(1).elements() : 0;
  const int64_t rows = pass.saved(1).elements();
  if (width == 0 || rows <= kFewRows || width / kBlockSide >= pass.tape.settings.hardware.multiprocessors / 2)
    return;
  const Layout shares =
      packed({std::min(ceil_div(rows, kBlockSide), kMostBlocks / ceil_div(width, kBlockSide)), width},
             pass.input(1).dtype);
  const Tensor of_weight = pass.tape.allocate(shares, Category::scratch);
  const Tensor of_bias = pass.needs(2) ? pass.tape.allocate(shares, Category::scratch) : Tensor();
  pass.tape.reduction_scratch(shares, {width}, 4);
}

// Layer, RMS and group norm keep their input and two numbers for each normalised row.
Tensor normalize_rows(Tape& tape, const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t rows,
                      Bytes scratch_bytes) {
  const Tensor input = tape.packed_scratch(x);
  Tensor y = tape.allocate(packed(x.shape, x.dtype));
  const Tensor mean = statistics(tape, rows);
  const Tensor inverse_deviation = statistics(tape, rows);
  const Tensor coefficients = tape.allocate_bytes(scratch_bytes, Category::scratch);
  tape.sweep({&input}, {&y}, Kernel::Kind::row_norm);
  tape.record(
      {&y}, {&x, &weight, &bias}, {&x, &mean, &inverse_deviation, &weight, &bias},
      [scratch_bytes](Backward& pass) {
        const Tensor kept = pass.tape.packed_scratch(pass.saved(0));
        for (size_t i = 0; i < pass.results.size(); ++i) {
          if (pass.needs(i))
            pass.results[i] = pass.tape.allocate(packed(pass.input(i).shape, pass.input(i).dtype));
        }
        const Tensor grad = pass.tape.packed_scratch(pass.grad());
        const Tensor sums = pass.tape.allocate_bytes(scratch_bytes, Category::scratch);
        pass.tape.sweep({&kept, &grad}, {pass.results.data()}, Kernel::Kind::row_norm);
        if (pass.needs(1))
          pass.tape.sweep({&kept, &grad}, {&pass.results[1], &pass.results[2]}, Kernel::Kind::row_norm);
        if (scratch_bytes == 0) partial_weight_gradients(pass);
      });
  return y;
}

Tensor layer_norm(Call& call) {
  const Tensor x = autocast_up(call.tape, call.tensor("x"));
  const int first = x.axis(-call.integer("axes", 1));
  const Dims row = x.shape.range(first, x.rank());
  const Tensor weight = call.weight("weight", row);
  return normalize_rows(call.tape, x, weight, call.weight("bias", row), x.shape.range(0, first).product(), 0);
}

// Its one kernel takes a weight of the input's own type. Otherwise it is spelt out, in float32.
Tensor rms_norm(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const int first = x.axis(-call.integer("axes", 1));
  const Tensor weight = call.weight("weight", x.shape.range(first, x.rank()));
  const Dims rows = x.shape.range(0, first);
  if (tape.behaviours.fused_rms_norm && (!weight.defined() || weight.dtype == x.dtype))
    return normalize_rows(tape, x, weight, {}, rows.product(), 0);
  const Tensor wide = is_half(x.dtype) ? cast(tape, x, DType::float32) : x;
  const Tensor mean =
      reduce(tape, applied(tape, "square", wide), rows.followed_by(Dims::filled(x.rank() - first, 1)), true);
  Tensor y = multiplied(tape, wide, applied(tape, "rsqrt", mean), false);
  if (weight.defined()) y = multiplied(tape, y, weight, false);
  return cast(tape, y, x.dtype);
}

Tensor group_norm(Call& call) {
  Tape& tape = call.tape;
  require_rank(call.tensor("x"), 2, 5);
  const Tensor widened = autocast_up(tape, call.tensor("x"));
  const Tensor x = contiguous(tape, widened);
  const int64_t groups = call.integer("groups", 1);
  if (x.shape[1] % groups != 0) {
    throw ShapeError(strf("shape mismatch: {} groups do not divide {} channels", groups, x.shape[1]));
  }
  const Tensor weight = call.weight("weight", {x.shape[1]});
  const Bytes per_map_pair = 2 * x.shape[0] * x.shape[1] * element_bytes(DType::float32);
  return normalize_rows(tape, x, weight, call.weight("bias", {x.shape[1]}), x.shape[0] * groups,
                        per_map_pair);
}

}  // namespace

void add_normalization(Table& table) {
  table.add("batch_norm(x, frozen=false, weight=true, bias=true, buffers=true)", batch_norm);
  table.add("instance_norm(x, weight=false, bias=false)", instance_norm);
  table.add("layer_norm(x, axes=1, weight=true, bias=true)", layer_norm);
  table.add("rms_norm(x, axes=1, weight=true)", rms_norm);
  table.add("group_norm(x, groups, weight=true, bias=true)", group_norm);
}

}  // namespace plan::ops
