// Convolutions of one to three axes. Which kernel runs follows PyTorch's Convolution.cpp and ConvShared.cpp.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

struct Convolution {
  CudnnOperation operation;
  bool transposed = false;
  bool uses_cudnn = true;
  bool unfolds = false;  // PyTorch's own kernel: one image at a time is unfolded, and multiplied by cuBLAS.
};

// In half precision PyTorch gives some NCHW depthwise shapes to cuDNN (its rule for cuDNN 8.2 and later).
bool half_depthwise_goes_to_cudnn(const CudnnOperation& p) {
  if (p.dtype != DType::float16 || p.input.size() != 4 || p.input[1] < 32 || p.stride[0] != p.stride[1] ||
      p.dilation.product() != 1) {
    return false;
  }
  const int64_t batch = p.input[0];
  const int64_t channels = p.input[1];
  const int64_t width = p.input[3];
  const int64_t filter = p.filter[3];
  if (p.input[2] == 1 && p.stride[0] == 1) return true;
  if (p.filter[2] != filter || (filter != 1 && filter != 3 && filter != 5) || width < 7) return false;
  if (p.stride[0] != 2) return p.stride[0] == 1;
  if (batch == 1) return filter != 1 || width <= 28;
  if (filter == 1) return batch <= 16 && channels >= 128 && width <= 7;
  return channels >= 512 || (channels >= 256 && width >= 28);
}

Dims output_sides(const Call& call, const Dims& sides, const Dims& kernel, const CudnnOperation& p,
                  bool transposed) {
  const Dims extra = call.per_axis("output_padding", sides.size(), 0);
  Dims result = sides;
  for (int axis = 0; axis < sides.size(); ++axis) {
    const int64_t reach = checked_mul(p.dilation[axis], kernel[axis] - 1) + 1;
    const int64_t overhang = checked_add(reach, -2 * p.padding[axis]);
    result[axis] = transposed
                       ? checked_add(checked_mul(sides[axis] - 1, p.stride[axis]), overhang + extra[axis])
                   : sides[axis] < overhang ? 0
                                            : (sides[axis] - overhang) / p.stride[axis] + 1;
    if (result[axis] < 1) {
      throw ShapeError(strf("shape mismatch: a map of {} is too small for a kernel of {}",
                            format_shape(sides), format_shape(kernel)));
    }
  }
  return result;
}

// cuDNN has no one-axis convolution, so PyTorch adds a height of 1.
void add_height(CudnnOperation& p) {
  for (Dims* shape : {&p.input, &p.filter, &p.output}) *shape = {(*shape)[0], (*shape)[1], 1, (*shape)[2]};
  p.stride = {1, p.stride[0]};
  p.padding = {0, p.padding[0]};
  p.dilation = {1, p.dilation[0]};
}

// `near` is the layer's input or its gradient, and `far` its output or that gradient.
void launch(Tape& tape, const Convolution& conv, CudnnOperation::Kind kind, const Tensor& near,
            const Tensor& filter, const Tensor& far) {
  if (conv.unfolds) {
    const Dims& taps = conv.operation.filter;
    const Dims& places = conv.operation.output;
    const Dims columns = taps.range(1, taps.size()).followed_by({places.range(2, places.size()).product()});
    const Tensor unfolded = tape.allocate(packed(columns, near.dtype), Category::scratch);
    tape.use_blas(false);
  }
  if (far.elements() == 0) return;
  if (!conv.uses_cudnn) return tape.launch(kernel_of(conv.operation), {&near, &filter, &far});
  CudnnOperation operation = conv.operation;
  operation.kind = kind;
  if (conv.transposed && kind != CudnnOperation::Kind::wgrad) {
    operation.kind =
        kind == CudnnOperation::Kind::forward ? CudnnOperation::Kind::dgrad : CudnnOperation::Kind::forward;
  }
  tape.call_library(operation, {conv.transposed ? &far : &near, &filter, conv.transposed ? &near : &far});
}

void convolution_backward(Backward& pass, const Convolution& conv) {
  Tape& tape = pass.tape;
  const bool channels_last = conv.operation.channels_last;
  const Tensor weight = tape.packed_scratch(pass.saved(1), channels_last);
  Tensor input = tape.packed_scratch(pass.saved(0), channels_last);
  // A gradient in the other layout is converted once; one that merely has gaps, once for each direction.
  const bool convert = !conv.uses_cudnn || pass.grad().suggests_channels_last() != channels_last;
  Tensor grad = convert ? tape.packed_scratch(pass.grad(), channels_last) : pass.grad();
  if (pass.needs(0)) {
    const Tensor whole = tape.packed_scratch(grad, channels_last);
    pass.results[0] = tape.allocate(packed(input.shape, input.dtype, channels_last));
    launch(tape, conv, CudnnOperation::Kind::dgrad, pass.results[0], weight, whole);
  }
  if (pass.needs(1)) {
    const Tensor whole = tape.packed_scratch(grad, channels_last);
    pass.results[1] = tape.allocate(packed(weight.shape, weight.dtype, channels_last));
    launch(tape, conv, CudnnOperation::Kind::wgrad, input, pass.results[1], whole);
  }
  grad = {};  // These two copies last only for cuDNN's calls.
  input = {};
  if (pass.needs(2)) {
    Dims per_channel = Dims::filled(pass.grad().rank(), 1);
    per_channel[1] = pass.grad().shape[1];
    pass.results[2] = tape.sum_to(pass.grad(), per_channel);
  }
}

Dims filter_shape(const Call& call, const Tensor& x, int64_t groups, bool transposed) {
  const int64_t in = x.shape[1];
  if (call.value("weight").is_tensor()) {
    const Dims& shape = call.tensor("weight").shape;
    if (shape.size() != x.rank() || shape.product() == 0 || shape[0] % groups != 0 ||
        in != (transposed ? shape[0] : checked_mul(shape[1], groups))) {
      throw ShapeError(strf("shape mismatch: a filter of {} does not suit an input of {}",
                            format_shape(shape), format_shape(x.shape)));
    }
    return shape;
  }
  if (!call.flag("weight")) throw InputError("a convolution cannot do without its weight");
  const int64_t out = call.integer("channels", 1);
  if (in == 0 || in % groups != 0 || out % groups != 0) {
    throw ShapeError(strf("shape mismatch: {} groups do not divide {} and {} channels", groups, in, out));
  }
  const Dims channels = transposed ? Dims{in, out / groups} : Dims{out, in / groups};
  return channels.followed_by(call.per_axis("kernel", x.rank() - 2, 1));
}

Tensor convolution(Call& call) {
  Tape& tape = call.tape;
  require_rank(call.tensor("x"), 3, 5);
  const int axes = call.tensor("x").rank() - 2;
  const int64_t groups = call.integer("groups", 1);
  Convolution conv{{}, call.flag("transposed")};
  CudnnOperation& p = conv.operation;
  p.filter = filter_shape(call, call.tensor("x"), groups, conv.transposed);
  const int64_t channels = conv.transposed ? checked_mul(p.filter[1], groups) : p.filter[0];
  const Tensor own_weight = call.weight("weight", p.filter);
  const Tensor bias = autocast_down(tape, call.weight("bias", {channels}));
  const Tensor weight = autocast_down(tape, own_weight);
  const Tensor x = cast(tape, autocast_down(tape, call.tensor("x")), weight.dtype);

  const Dims kernel = p.filter.range(2, axes + 2);
  p.stride = call.per_axis("stride", axes, 1);
  p.dilation = call.per_axis("dilation", axes, 1);
  p.padding = call.has("padding") ? call.per_axis("padding", axes, 0) : kernel;
  for (int axis = 0; axis < axes && !call.has("padding"); ++axis) {
    p.padding[axis] = checked_mul(p.dilation[axis], kernel[axis] - 1) / 2;
  }
  const Dims shape = Dims{x.shape[0], channels}.followed_by(
      output_sides(call, x.shape.range(2, axes + 2), kernel, p, conv.transposed));
  p.input = conv.transposed ? shape : x.shape;
  p.output = conv.transposed ? x.shape : shape;
  p.dtype = x.dtype;
  p.tf32 = tape.settings.tf32 && x.dtype == DType::float32;
  p.deterministic = tape.settings.deterministic;
  p.channels_last = tape.behaviours.channels_last && x.dtype != DType::float64 &&
                    (x.suggests_channels_last() || weight.suggests_channels_last());
  if (axes == 1) add_height(p);
  const bool depthwise = groups > 1 && groups == x.shape[1] && !conv.transposed;
  const int64_t largest = std::max(x.elements(), shape.product());
  const bool is_kept_from_cudnn = tape.behaviours.unfolds_half_volumes && axes == 3 && is_half(p.dtype) &&
                                  !p.channels_last && kernel.product() > 1;
  const bool has_engines =
      !is_kept_from_cudnn && (p.dtype != DType::bfloat16 || tape.settings.hardware.capability >= 80);
  const Behaviours::ConvolutionLimit limit = tape.behaviours.convolution_limit;
  conv.uses_cudnn = has_engines && (!depthwise || p.channels_last || half_depthwise_goes_to_cudnn(p));
  conv.unfolds = !conv.uses_cudnn && !depthwise;
  if (!conv.uses_cudnn) p.channels_last = false;

  const Tensor input = tape.packed_scratch(x, p.channels_last);
  Tensor y = tape.allocate(packed(shape, x.dtype, p.channels_last));
  const Tensor filter = tape.packed_scratch(weight, p.channels_last);
  // A depthwise layer of that size may be handed to PyTorch's own kernel, which has 32-bit indices.
  const bool whole_batch = limit == Behaviours::ConvolutionLimit::batch || depthwise;
  const bool is_limited = limit != Behaviours::ConvolutionLimit::none || depthwise || conv.unfolds;
  if (is_limited && largest / (whole_batch ? 1 : std::max<int64_t>(x.shape[0], 1)) > kMostIndexed)
    tape.break_limit(BrokenLimit::Kind::too_many_elements);
  launch(tape, conv, CudnnOperation::Kind::forward, input, filter, y);
  if (bias.defined()) tape.sweep({&y, &bias}, {&y});
  if (tape.grad_enabled) {
    tape.record({&y}, {&x, &weight, &bias}, {&x, &weight},
                [conv](Backward& pass) { convolution_backward(pass, conv); });
  }
  return y;
}

}  // namespace

void add_convolution(Table& table) {
  table.add(
      "conv(x, channels=none, kernel=1, stride=1, dilation=1, padding=none, groups=1, bias=false, "
      "transposed=false, "
      "output_padding=0, weight=true)",
      convolution);
}

}  // namespace plan::ops
