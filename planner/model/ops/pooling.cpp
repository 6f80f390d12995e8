// Operators that change a map's size without weights.
#include <cmath>
#include <utility>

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

// The gradient is filled with zeros, and then added to.
void launch_spreading(Backward& pass, const Tensor& positions = {}) {
  const Tensor* result = pass.results.data();
  pass.tape.sweep({}, {result});
  pass.tape.sweep({&pass.grad(), &positions, result}, {result}, Kernel::Kind::resampling);
}

enum class Pooling { average, maximum, adaptive_maximum };

// The result, and for a maximum what says where it was.
Tensors pool(Tape& tape, const Tensor& x, const Dims& sides, Pooling kind) {
  if (x.rank() == 3 && sides.size() == 1) {  // It runs as a map of height 1, which may read as channels-last.
    Tensors results =
        pool(tape, reshape(tape, x, {x.shape[0], x.shape[1], 1, x.shape[2]}), {1, sides[0]}, kind);
    for (Tensor& result : results) result = reshape(tape, result, {x.shape[0], x.shape[1], sides[0]});
    return results;
  }
  Layout layout = resized(tape, x, sides);
  Tensors results = {tape.allocate(layout)};
  limit_elements(tape, layout);
  if (kind != Pooling::average) {
    layout.dtype = DType::int64;
    results.push_back(tape.behaviours.max_pool_keeps_indices ? tape.allocate(layout) : results[0]);
  }
  const bool needs_packed = kind == Pooling::adaptive_maximum;
  tape.packed_scratch(x, !needs_packed && layout.suggests_channels_last());
  const Tensor where = results.size() > 1 ? results[1] : Tensor();
  tape.sweep({&x}, pointers_to(results), Kernel::Kind::resampling);
  tape.record({results.data()}, {&x}, {&x, &where}, [needs_packed](Backward& pass) {
    spread_gradient(pass);
    launch_spreading(pass, pass.saved(1));
    if (needs_packed) pass.tape.packed_scratch(pass.results[0]);
  });
  return results;
}

Dims adaptive_sides(const Call& call) { return call.per_axis("size", pooled_axes(call, "size"), 1); }

Tensor adaptive_average(Call& call) {
  const Tensor& x = call.tensor("x");
  const Dims sides = adaptive_sides(call);
  if (sides.product() != 1) {
    if (!x.is_packed()) limit_elements(call.tape, x);
    return pool(call.tape, x, sides, Pooling::average)[0];
  }
  const Layout layout = resized(call.tape, x, sides);
  Tensor mean = reduce(call.tape, x, layout.shape, true);
  mean.strides = layout.strides;
  return mean;
}

// Backward gathers, in the layout of the positions.
Tensor unpool(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const Tensor& indices = call.tensor("indices");
  const Tensors packed_operands = {tape.packed_scratch(x), tape.packed_scratch(indices)};
  Tensor y = tape.allocate(packed(call.value("shape").dims(), x.dtype));
  tape.record({&y}, {&x}, {&indices}, [](Backward& pass) {
    const Tensor grad = pass.tape.packed_scratch(pass.grad(), pass.saved(0).suggests_channels_last());
    packed_gradient(pass);
  });
  return y;
}

// The kernel's backward is not deterministic, so PyTorch gathers the corners of each place and blends them,
// one axis after another (_upsample_linear in torch/_decomp).
Tensor blended_corners(Tape& tape, const Tensor& given, const Dims& sides) {
  const Tensor x = cast(tape, given, DType::float32);
  const Dims shape = x.shape.range(0, 2).followed_by(sides);
  Tensors corners;
  for (int corner = 0; corner < 1 << sides.size(); ++corner) {
    Tensor& gathered =
        corners.emplace_back(tape.allocate(packed(shape, x.dtype, x.suggests_channels_last())));
    tape.record({&gathered}, {&x}, {}, [](Backward& pass) {
      packed_gradient(pass);
      // The indexed axes are moved to the front, in the gradient and in the sum.
      const Tensor moved = pass.tape.allocate_like(pass.grad());
      const Tensor sum = pass.tape.allocate_like(pass.input(0));
    });
  }
  const Tensor last_gathered = corners.back();  // A loop's variable holds it.
  while (corners.size() > 1) {
    Tensors blended;
    for (size_t i = 0; i < corners.size(); i += 2) {
      Tensor difference = combined(tape, corners[i + 1], corners[i]);
      tape.record({&difference}, {&corners[i + 1], &corners[i]}, {}, [](Backward& pass) {
        pass.results[1] = pass.tape.allocate_like(pass.grad());
        pass.results[0] = pass.grad();
      });
      difference = scaled(tape, difference);
      blended.push_back(added(tape, corners[i], difference, false));
    }
    corners = std::move(blended);
  }
  constexpr int64_t kLeastChannelsLast = 16;
  return cast(tape,
              contiguous(tape, corners[0], x.suggests_channels_last() && x.shape[1] >= kLeastChannelsLast),
              given.dtype);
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

  enum class Mode { nearest, linear, cubic };
  const auto mode =
      static_cast<Mode>(choose("mode", call.value("mode").text(), {"nearest", "linear", "cubic"}));
  const bool antialiases = call.flag("antialias");
  if (tape.settings.deterministic && mode == Mode::linear && !antialiases && x.rank() > 3)
    return blended_corners(tape, x, sides);
  Tensor y = tape.allocate(resized(tape, x, sides));
  if (y.suggests_channels_last() || x.rank() == 3) limit_elements(tape, y.elements() > x.elements() ? y : x);
  // Only the kernels that interpolate read any layout, and those that antialias write only one.
  const Tensor result = antialiases ? tape.packed_scratch(y) : Tensor();
  if (mode == Mode::nearest || antialiases)
    tape.packed_scratch(x, !antialiases && x.rank() == 4 && y.suggests_channels_last());
  tape.sweep({&x}, {&y}, Kernel::Kind::resampling);
  tape.record({&y}, {&x}, {}, [mode](Backward& pass) {
    const bool channels_last = mode != Mode::cubic && pass.grad().suggests_channels_last();
    pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype, channels_last));
    pass.tape.packed_scratch(pass.grad(), channels_last);
    launch_spreading(pass);
  });
  return y;
}

// The extension loops over the rows on the host, and each of its kernels reads two and writes one.
void launch_for_each_row(Tape& tape, const Tensor& result, int64_t rows, int kernels) {
  const double outer_times = std::exchange(tape.times, tape.times * to_double(rows) * kernels);
  tape.launch(
      {.kind = Kernel::Kind::strided, .traffic_bytes = 3 * to_double(result.bytes()) / to_double(rows)},
      {&result});
  tape.times = outer_times;
}

// The running maximum of keypoint detectors. Backward walks the map with one row each of gradients, values,
// int64 positions and a byte mask.
Tensor running_max(Call& call) {
  constexpr Bytes kRowBytesPerElement = 4 + 4 + 8 + 1;
  const Tensor& x = call.tensor("x");
  const int64_t length = std::max<int64_t>(x.shape[x.axis(call.value("axis").integer())], 1);
  Tensor y = call.tape.allocate_like(x);
  launch_for_each_row(call.tape, y, length, 1);
  call.tape.record({&y}, {&x}, {&x}, [length, row = x.elements() / length](Backward& pass) {
    fresh_gradients(pass);
    launch_for_each_row(pass.tape, pass.results[0], length, 5);  // Compare, select, scatter, fill and add.
    pass.tape.allocate_bytes(kRowBytesPerElement * row, Category::scratch);
  });
  return y;
}

Tensor grid_sample(Call& call) {
  const Tensor grid = autocast_to_widest(call.tape, call.tensor("grid"), {&call.tensor("x")});
  const Tensor x = autocast_to_widest(call.tape, call.tensor("x"), {&grid});
  const bool packs_grid = call.flag("align_corners");  // That is the form which cuDNN has.
  const Tensor packed_grid = packs_grid ? call.tape.packed_scratch(grid) : Tensor();
  require_rank(x, 4, 5);
  require_rank(grid, x.rank(), x.rank());
  Tensor y =
      call.tape.allocate(packed(x.shape.range(0, 2).followed_by(grid.shape.range(1, x.rank() - 1)), x.dtype));
  call.tape.sweep({&x, &grid}, {&y}, Kernel::Kind::resampling);
  call.tape.record({&y}, {&x, &grid}, {&x, &grid}, [packs_grid](Backward& pass) {
    const Tensor places = packs_grid ? pass.tape.packed_scratch(pass.saved(1)) : Tensor();
    packed_gradient(pass);
    launch_spreading(pass, pass.saved(1));
    pass.results[1] = pass.tape.allocate(packed(pass.input(1).shape, pass.input(1).dtype));
  });
  return y;
}

}  // namespace

void add_pooling(Table& table) {
  const std::string window = "(x, kernel, stride=none, padding=0, dilation=1, ceil=false)";
  const auto maximum = [](Call& call) {
    return pool(call.tape, call.tensor("x"), window_sides(call), Pooling::maximum);
  };
  const auto adaptive_maximum = [](Call& call) {
    return pool(call.tape, call.tensor("x"), adaptive_sides(call), Pooling::adaptive_maximum);
  };
  table.add("avg_pool" + window, [](Call& call) {
    return pool(call.tape, call.tensor("x"), window_sides(call), Pooling::average)[0];
  });
  table.add("max_pool" + window, [maximum](Call& call) { return maximum(call)[0]; });
  table.add_list("max_pool_with_indices" + window, maximum);
  table.add("adaptive_avg_pool(x, size)", adaptive_average);
  table.add("adaptive_max_pool(x, size)",
            [adaptive_maximum](Call& call) { return adaptive_maximum(call)[0]; });
  table.add_list("adaptive_max_pool_with_indices(x, size)", adaptive_maximum);
  table.add("unpool(x, indices, shape)", unpool);
  table.add("upsample(x, scale=2, size=none, mode='nearest', antialias=false)", upsample);
  table.add("running_max(x, axis)", running_max);
  table.add("grid_sample(x, grid, align_corners=false)", grid_sample);
}

}  // namespace plan::ops
