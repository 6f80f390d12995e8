// Operators that change a map's size without weights.
#include <cmath>

#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

Layout resized(const Tape& tape, const Tensor& x, const Dims& sides) {
  const bool channels_last = tape.behaviours.channels_last && x.suggests_channels_last();
  return packed(x.shape.range(0, x.rank() - sides.size()).followed_by(sides), x.dtype, channels_last);
}

// The pooled axes are the last ones: as many as `name` lists, or all after batch and channels.
int pooled_axes(const Call& call, std::string_view name) {
  const Tensor& x = call.tensor("x");
  const int listed = call.value(name).is_list() ? static_cast<int>(call.value(name).list().size()) : 0;
  require_rank(x, listed > 0 ? listed + 1 : 3, 5);
  return listed > 0 ? listed : x.rank() - 2;
}

Dims window_sides(const Call& call) {
  const Tensor& x = call.tensor("x");
  const int axes = pooled_axes(call, "kernel");
  const Dims kernel = call.per_axis("kernel", axes, 1);
  const Dims stride = call.has("stride") ? call.per_axis("stride", axes, 1) : kernel;
  const Dims padding = call.per_axis("padding", axes, 0);
  const Dims dilation = call.per_axis("dilation", axes, 1);
  Dims sides = x.shape.range(x.rank() - axes, x.rank());
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t side = sides[axis];
    const int64_t room = side + 2 * padding[axis] - checked_mul(dilation[axis], kernel[axis] - 1) - 1 +
                         (call.flag("ceil") ? stride[axis] - 1 : 0);
    if (room < 0) {
      throw ShapeError(strf("shape mismatch: {} is too small for a window of {}", format_shape(x.shape),
                            format_shape(kernel)));
    }
    sides[axis] = room / stride[axis] + 1;
    if (call.flag("ceil") && (sides[axis] - 1) * stride[axis] >= side + padding[axis]) --sides[axis];
  }
  return sides;
}

void spread_gradient(Backward& pass) {
  fresh_gradients(pass);
  pass.tape.packed_scratch(pass.grad(), pass.input(0).suggests_channels_last());
}

Tensor pool(Tape& tape, const Tensor& x, const Dims& sides, bool maximum) {
  Layout layout = resized(tape, x, sides);
  Tensor y = tape.allocate(layout);
  limit_elements(tape, y);
  Tensor kept;
  if (maximum) {
    layout.dtype = DType::int64;
    kept = tape.behaviours.max_pool_keeps_indices ? tape.allocate(layout) : y.detached();
  }
  tape.packed_scratch(x, y.suggests_channels_last());
  tape.record({&y}, {&x}, {&x, &kept}, spread_gradient);
  return y;
}

Tensor adaptive_pool(Call& call, bool maximum) {
  const Tensor& x = call.tensor("x");
  const Dims sides = call.per_axis("size", pooled_axes(call, "size"), 1);
  if (maximum || sides.product() != 1) return pool(call.tape, x, sides, maximum);
  const Layout layout = resized(call.tape, x, sides);
  Tensor mean = reduce(call.tape, x, layout.shape, true);
  mean.strides = layout.strides;
  return mean;
}

Tensor upsample(Call& call) {
  Tape& tape = call.tape;
  require_rank(call.tensor("x"), 3, 5);
  const Tensor x =
      tape.behaviours.upsample_autocasts_to_float ? autocast_up(tape, call.tensor("x")) : call.tensor("x");
  Dims sides = x.shape.range(2, x.rank());
  if (call.has("size")) sides = call.per_axis("size", sides.size(), 1);
  for (int axis = 0; axis < sides.size() && !call.has("size"); ++axis) {
    const double side = std::floor(static_cast<double>(sides[axis]) * call.value("scale").number());
    if (side < 1)
      throw ShapeError(strf("shape mismatch: nothing is left of {} at this scale", format_shape(x.shape)));
    if (side > static_cast<double>(limits::kTensorBytes)) throw_overflow();
    sides[axis] = static_cast<int64_t>(side);
  }
  Tensor y = tape.allocate(resized(tape, x, sides));
  if (y.suggests_channels_last()) limit_elements(tape, y);
  tape.record({&y}, {&x}, {}, [](Backward& pass) {
    const bool channels_last = pass.grad().suggests_channels_last();
    pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype, channels_last));
    pass.tape.packed_scratch(pass.grad(), channels_last);
  });
  return y;
}

// The running maximum of keypoint detectors. Backward walks the map with one row each of gradients, values,
// int64 positions and a byte mask.
Tensor running_max(Call& call) {
  constexpr Bytes kRowBytesPerElement = 4 + 4 + 8 + 1;
  const Tensor& x = call.tensor("x");
  const int64_t length = std::max<int64_t>(x.shape[x.axis(call.value("axis").integer())], 1);
  Tensor y = call.tape.allocate_like(x);
  call.tape.record({&y}, {&x}, {&x}, [row = x.elements() / length](Backward& pass) {
    fresh_gradients(pass);
    pass.tape.allocate_bytes(kRowBytesPerElement * row, Category::scratch);
  });
  return y;
}

Tensor grid_sample(Call& call) {
  const Tensor x = autocast_up(call.tape, call.tensor("x"));
  const Tensor grid = autocast_up(call.tape, call.tensor("grid"));
  require_rank(x, 4, 5);
  require_rank(grid, x.rank(), x.rank());
  Tensor y =
      call.tape.allocate(packed(x.shape.range(0, 2).followed_by(grid.shape.range(1, x.rank() - 1)), x.dtype));
  call.tape.record({&y}, {&x, &grid}, {&x, &grid}, fresh_gradients);
  return y;
}

}  // namespace

void add_pooling(Table& table) {
  for (const bool maximum : {true, false}) {
    const char* kind = maximum ? "max" : "avg";
    table.add(
        strf("{}_pool(x, kernel, stride=none, padding=0, dilation=1, ceil=false)", kind),
        [maximum](Call& call) { return pool(call.tape, call.tensor("x"), window_sides(call), maximum); });
    table.add(strf("adaptive_{}_pool(x, size)", kind),
              [maximum](Call& call) { return adaptive_pool(call, maximum); });
  }
  table.add("upsample(x, scale=2, size=none)", upsample);
  table.add("running_max(x, axis)", running_max);
  table.add("grid_sample(x, grid)", grid_sample);
}

}  // namespace plan::ops
