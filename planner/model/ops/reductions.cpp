#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

struct Reduced {
  Dims kept;    // With 1 for each reduced axis.
  Dims result;  // As the call asks.
};

Reduced reduced_shapes(const Call& call) {
  const Tensor& x = call.tensor("x");
  Dims axes;
  if (call.has("axes") && x.rank() > 0) {
    for (const int64_t index : call.value("axes").dims()) axes.push_back(x.axis(index));
  }
  Reduced shapes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = axes.empty() || has_item(axes, axis);
    shapes.kept.push_back(reduced ? 1 : x.shape[axis]);
    if (!reduced || call.flag("keep")) shapes.result.push_back(shapes.kept.back());
  }
  return shapes;
}

Tensor sum_or_mean(Call& call, bool mean) {
  const Reduced shapes = reduced_shapes(call);
  Tensor x = call.tensor("x");
  // Whole numbers are summed as int64, from a copy; autocast sums in float32 inside the kernel.
  if (!is_float(x.dtype)) x = cast(call.tape, x, DType::int64);
  Tensor y = reduce(call.tape, x, shapes.kept, mean);
  if (!mean) y = autocast_up(call.tape, y);
  return reshape(call.tape, y, shapes.result);
}

// For reductions that keep their input, and reach its gradient through `temporaries` full-size steps.
Tensor keeping_input(Call& call, int temporaries, bool autocasts) {
  Tape& tape = call.tape;
  const Reduced shapes = reduced_shapes(call);
  const Tensor x = autocasts ? autocast_up(tape, call.tensor("x")) : call.tensor("x");
  Tensor y = reshape(tape, tape.sum_to(x, shapes.kept), shapes.result);
  const Tensor result = y.detached();
  tape.record({&y}, {&x}, {&x, &result}, [temporaries](Backward& pass) {
    Tensors steps(temporaries);
    for (Tensor& step : steps) step = pass.tape.allocate_like(pass.input(0));
    pass.results[0] = pass.tape.allocate_like(pass.input(0));
  });
  return y;
}

// Values and their int64 positions: max along an axis, top-k, or a sort when k is the whole axis.
Tensors top(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  Dims shape = x.shape;
  shape[axis] = call.integer("k", 0);
  if (shape[axis] > x.shape[axis]) {
    throw ShapeError(strf("shape mismatch: {} has fewer than {} values", format_shape(x.shape), shape[axis]));
  }
  if (!call.flag("keep") && shape[axis] == 1)
    shape = shape.range(0, axis).followed_by(shape.range(axis + 1, shape.size()));
  Tensor values = tape.allocate(packed(shape, x.dtype));
  const Tensor positions = tape.allocate(packed(shape, DType::int64));
  tape.record({&values}, {&x}, {&positions}, fresh_gradients);
  return {values, positions};
}

Tensor softmax_layer(Call& call, bool logarithm) {
  const Tensor& x = call.tensor("x");
  // Only float16 is widened inside the kernel.
  const bool widened = call.tape.autocast && x.dtype == DType::float16;
  const Tensor input = widened ? x : autocast_up(call.tape, x);
  return softmax(call.tape, input, widened ? DType::float32 : input.dtype, logarithm);
}

}  // namespace

Tensor reduce(Tape& tape, const Tensor& x, const Dims& kept_shape, bool mean) {
  Tensor y = tape.sum_to(x, kept_shape);
  tape.record({&y}, {&x}, {}, [mean](Backward& pass) {
    const Tensor spread = expand(pass.tape, pass.grad(), pass.input(0).shape);
    pass.results[0] = mean ? pass.tape.allocate_like(spread) : spread;
  });
  return y;
}

Tensor softmax(Tape& tape, const Tensor& x, DType dtype, bool logarithm) {
  Tensor y = tape.allocate(packed(x.shape, dtype));
  tape.packed_scratch(x);
  const Tensor output = y.detached();
  tape.record({&y}, {&x}, {&output, tape.behaviours.softmax_keeps_input ? &x : &output},
              [logarithm](Backward& pass) {
                const Layout& input = pass.input(0);
                pass.results[0] = pass.tape.allocate(packed(input.shape, input.dtype));
                // CUDA's softmax multiplies the gradient by the output first (SoftMax.cu).
                if (logarithm) pass.tape.packed_scratch(pass.grad());
                if (!logarithm) pass.tape.allocate_bytes(pass.grad().bytes(), Category::scratch);
              });
  return y;
}

void add_reductions(Table& table) {
  const std::string arguments = "(x, axes=none, keep=false)";
  table.add("sum" + arguments, [](Call& call) { return sum_or_mean(call, false); });
  table.add("mean" + arguments, [](Call& call) { return sum_or_mean(call, true); });
  table.add("variance" + arguments, [](Call& call) { return keeping_input(call, 1, false); });
  table.add("norm" + arguments, [](Call& call) { return keeping_input(call, 1, true); });
  table.add("amax" + arguments, [](Call& call) { return keeping_input(call, 0, false); });
  table.add("logsumexp" + arguments, [](Call& call) { return keeping_input(call, 2, true); });
  table.add_list("top(x, k=1, axis=-1, keep=true)", top);
  table.add("softmax(x)", [](Call& call) { return softmax_layer(call, false); });
  table.add("log_softmax(x)", [](Call& call) { return softmax_layer(call, true); });
}

}  // namespace plan::ops
