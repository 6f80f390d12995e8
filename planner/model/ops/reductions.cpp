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

Tensor reduce_in(DType dtype, Tape& tape, const Tensor& x, const Dims& kept_shape, bool mean) {
  Tensor y = tape.allocate(packed(kept_shape, dtype));
  tape.reduction_scratch(x, kept_shape, std::max<Bytes>(element_bytes(dtype), 4));
  tape.sweep({&x}, {&y}, Kernel::Kind::reduction);
  tape.record({&y}, {&x}, {}, [mean](Backward& pass) {
    const bool divides_first = mean && pass.tape.behaviours.mean_divides_before_spreading;
    const Tensor grad = divides_first ? pass.tape.allocate_like(pass.grad()) : pass.grad();
    const Tensor spread = expand(pass.tape, grad, pass.input(0).shape);
    pass.results[0] = mean && !divides_first ? pass.tape.allocate_like(spread) : spread;
  });
  return y;
}

Tensor sum_or_mean(Call& call, bool mean) {
  const Reduced shapes = reduced_shapes(call);
  Tensor x = call.tensor("x");
  // Whole numbers are summed as int64, from a copy; autocast sums in float32 inside the kernel.
  if (!is_float(x.dtype)) x = cast(call.tape, x, DType::int64);
  const DType dtype = !mean && call.tape.autocast && is_half(x.dtype) ? DType::float32 : x.dtype;
  return reshape(call.tape, reduce_in(dtype, call.tape, x, shapes.kept, mean), shapes.result);
}

// A reduction that keeps its input, and perhaps its result, for `rule`. That gets both as if the axes were
// kept.
Tensor keeping_input(Call& call, const Tensor& x, Tensor y, bool keeps_result, BackwardRule rule) {
  const Tensor result = keeps_result ? y.detached() : Tensor();
  call.tape.record({&y}, {&x}, {&x, &result}, std::move(rule));
  return reshape(call.tape, y, reduced_shapes(call).result);
}

Tensor reduced(Call& call, const Tensor& x, DType dtype, Bytes accumulator_bytes) {
  Tensor y = call.tape.allocate(packed(reduced_shapes(call).kept, dtype));
  call.tape.reduction_scratch(x, y.shape, accumulator_bytes);
  call.tape.sweep({&x}, {&y}, Kernel::Kind::reduction);
  return y;
}

constexpr Bytes kWelfordBytes = 16;  // A mean, a sum of squares, and the count as both kinds of number.

Tensor variance_gradient(Backward& pass, bool takes_root) {
  const Tensors before_root = temporaries(pass.tape, pass.grad(), takes_root ? 1 : 0);
  const Tensor mean = pass.tape.sum_to(pass.saved(0), pass.grad().shape);
  const Tensor centred = pass.tape.allocate_like(pass.saved(0));
  return combined(pass.tape, pass.tape.allocate_like(pass.grad()), centred);
}

Tensor variance(Call& call, bool takes_root) {
  const Tensor& x = call.tensor("x");
  return keeping_input(
      call, x, reduced(call, x, x.dtype, kWelfordBytes), takes_root,
      [takes_root](Backward& pass) { pass.results[0] = variance_gradient(pass, takes_root); });
}

Tensors variance_and_mean(Call& call) {
  const Tensor& x = call.tensor("x");
  const bool takes_root = call.flag("root");
  Tensor spread = reduced(call, x, x.dtype, kWelfordBytes);
  Tensor mean = call.tape.allocate_like(spread);
  const Tensor root = takes_root ? spread.detached() : Tensor();
  call.tape.record({&spread, &mean}, {&x}, {&x, &root}, [takes_root](Backward& pass) {
    const Tensor of_spread = pass.grad(0).defined() ? variance_gradient(pass, takes_root) : Tensor();
    const Tensor of_mean = pass.grad(1).defined()
                               ? pass.tape.allocate(packed(pass.input(0).shape, pass.grad(1).dtype))
                               : Tensor();
    pass.results[0] = !of_mean.defined()     ? of_spread
                      : !of_spread.defined() ? of_mean
                                             : combined(pass.tape, of_spread, of_mean);
  });
  const Dims shape = reduced_shapes(call).result;
  return {reshape(call.tape, spread, shape), reshape(call.tape, mean, shape)};
}

Tensor norm(Call& call) {
  const Tensor& x = call.tensor("x");
  const DType dtype = call.tape.autocast && is_half(x.dtype) ? DType::float32 : x.dtype;
  return keeping_input(call, x, reduced(call, x, dtype, 4), true, [](Backward& pass) {
    // A norm without axes does not widen what it divides.
    const Tensor& input = pass.saved(0);
    const DType wide = pass.grad().elements() == 1 ? input.dtype : pass.grad().dtype;
    const Tensor direction = combined(pass.tape, input, pass.saved(1), false, wide);
    pass.results[0] = combined(pass.tape, pass.grad(), direction, false, wide);
  });
}

// The gradient is shared among ties, which are counted from an int64 copy of their mask.
Tensor amax(Call& call) {
  const Tensor& x = call.tensor("x");
  const bool is_of_all = !call.has("axes");
  const Tensor input = is_of_all ? call.tape.packed_scratch(x) : x;
  return keeping_input(
      call, x, reduced(call, input, x.dtype, element_bytes(x.dtype)), true, [is_of_all](Backward& pass) {
        Tape& tape = pass.tape;
        const Tensors masks = temporaries(tape, pass.saved(0), 0, is_of_all ? 2 : 1);
        const Tensor ties = tape.sum_to(cast(tape, masks[0], DType::int64), pass.grad().shape);
        pass.results[0] = combined(tape, tape.allocate_like(pass.grad()), masks[0]);
      });
}

Tensor logsumexp(Call& call) {
  Tape& tape = call.tape;
  const Tensor x = autocast_up(tape, call.tensor("x"));
  const Tensor largest = reduced(call, x, x.dtype, 4);
  const Tensor y =
      reduced(call, tape.allocate(laid_out_like(x.shape, x.dtype, {&x}), Category::scratch), x.dtype, 4);
  return keeping_input(call, x, y, true, [](Backward& pass) {
    const Tensors steps = temporaries(pass.tape, pass.input(0), 2);
    pass.results[0] = pass.tape.allocate_like(pass.input(0));
  });
}

// Rows that one thread block cannot sort go through CUB's radix sort (Sort.cu).
void radix_sort_scratch(Tape& tape, const Layout& sorted, int64_t length) {
  constexpr int64_t kLongestInBlock = 4096;
  constexpr int64_t kSortedAlone = 1'000'000;
  if (length <= kLongestInBlock) return;
  limit_elements(tape, packed({length}, sorted.dtype));
  // Each tile has 256 counters of 4 bytes, and holds about 3,000 values, or 1,000 in half precision.
  const int64_t values_per_counter_byte = is_half(sorted.dtype) ? 1 : 3;
  // The positions to carry along, and CUB's spare buffer for them and the values. Shorter rows are sorted all
  // at once and then sorted back into rows, which takes both once more.
  const Bytes pair_bytes = 8 + element_bytes(sorted.dtype);
  const int64_t count = length >= kSortedAlone ? length : sorted.elements();
  const Bytes each = 8 + pair_bytes * (count == length ? 1 : 2);
  tape.allocate_bytes(checked_mul(count, each) + count / values_per_counter_byte, Category::scratch);
}

// Long rows are shared among thread blocks, each of which counts 256 digits in two bytes (TensorTopK.cu).
void selection_scratch(Tape& tape, const Layout& x, int64_t length) {
  constexpr int64_t kThreads = 256;
  constexpr int64_t kResidentBlocks = 6;
  constexpr int64_t kShortestShared = 400;
  if (length < kShortestShared) return;
  const int64_t threads = tape.settings.hardware.multiprocessors * kResidentBlocks * kThreads;
  const int64_t for_each_block = kThreads * std::clamp<int64_t>(ceil_div(x.elements(), threads), 4, 64);
  tape.allocate_bytes(x.elements() / length * ceil_div(length, for_each_block) * 256 * 2, Category::scratch);
}

// Values and their int64 positions.
Tensors top(Call& call) {
  enum class Kind { topk, max, sort, cummax };
  constexpr Bytes kValueAndPositionBytes = 16;
  const auto kind =
      static_cast<Kind>(choose("kind", call.value("kind").text(), {"topk", "max", "sort", "cummax"}));
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  Dims shape = x.shape;
  shape[axis] = call.integer("k", 0);
  if (shape[axis] > x.shape[axis]) {
    throw ShapeError(strf("shape mismatch: {} has fewer than {} values", format_shape(x.shape), shape[axis]));
  }
  const auto result = [&](DType dtype) {
    return tape.allocate(kind == Kind::sort ? laid_out_like(shape, dtype, {&x}) : packed(shape, dtype));
  };
  Tensor values = result(x.dtype);
  Tensor positions = result(DType::int64);
  if (kind == Kind::max) tape.reduction_scratch(x, shape, kValueAndPositionBytes);
  const Tensor packed_input = kind == Kind::topk || kind == Kind::cummax ? tape.packed_scratch(x) : Tensor();
  if (kind == Kind::topk) selection_scratch(tape, x, x.shape[axis]);
  if (kind == Kind::topk || kind == Kind::sort) radix_sort_scratch(tape, values, shape[axis]);
  const Tensor input = kind == Kind::cummax ? x : Tensor();
  tape.record({&values}, {&x}, {&positions, &input}, packed_gradient);
  if (call.flag("keep") || shape[axis] != 1) return {values, positions};
  shape = shape.range(0, axis).followed_by(shape.range(axis + 1, shape.size()));
  return {reshape(tape, values, shape), reshape(tape, positions, shape)};
}

// Backward flips, sums and flips again.
Tensor cumsum(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const DType dtype = !is_float(x.dtype)                  ? DType::int64
                      : tape.autocast && is_half(x.dtype) ? DType::float32
                                                          : x.dtype;
  Tensor y = tape.allocate(packed(x.shape, dtype));
  tape.packed_scratch(cast(tape, x.detached(), dtype));
  tape.record({&y}, {&x}, {}, [](Backward& pass) {
    const Tensor grad = cast(pass.tape, pass.grad(), pass.input(0).dtype);
    const Tensors steps = temporaries(pass.tape, grad, 2);
    packed_gradient(pass);
  });
  return y;
}

Tensor softmax_layer(Call& call, bool logarithm) {
  const Tensor& x = call.tensor("x");
  const DType dtype = call.has("like")                         ? call.tensor("like").dtype
                      : call.has("dtype")                      ? call.dtype("dtype")
                      : call.tape.autocast && is_half(x.dtype) ? DType::float32
                                                               : x.dtype;
  // Only float16 is widened inside the kernel.
  const bool widened = x.dtype == DType::float16 && dtype == DType::float32;
  return softmax(call.tape, widened ? x : cast(call.tape, x, dtype), dtype, logarithm);
}

}  // namespace

Tensor reduce(Tape& tape, const Tensor& x, const Dims& kept_shape, bool mean) {
  return reduce_in(x.dtype, tape, x, kept_shape, mean);
}

Tensor softmax(Tape& tape, const Tensor& x, DType dtype, bool logarithm) {
  Tensor y = tape.allocate(packed(x.shape, dtype));
  tape.packed_scratch(x);
  tape.sweep({&x}, {&y}, Kernel::Kind::row_norm);
  const Tensor output = y.detached();
  tape.record({&y}, {&x}, {&output, tape.behaviours.softmax_keeps_input ? &x : &output},
              [logarithm](Backward& pass) {
                const Layout& input = pass.input(0);
                pass.results[0] = pass.tape.allocate(packed(input.shape, input.dtype));
                // CUDA's softmax multiplies the gradient by the output first (SoftMax.cu).
                const Tensor grad = logarithm ? pass.grad() : combined(pass.tape, pass.grad(), pass.saved(0));
                pass.tape.packed_scratch(grad);
                pass.tape.sweep({&grad, &pass.saved(0)}, {pass.results.data()}, Kernel::Kind::row_norm);
              });
  return y;
}

void add_reductions(Table& table) {
  const std::string arguments = "(x, axes=none, keep=false)";
  table.add("sum" + arguments, [](Call& call) { return sum_or_mean(call, false); });
  table.add("mean" + arguments, [](Call& call) { return sum_or_mean(call, true); });
  table.add("variance" + arguments, [](Call& call) { return variance(call, false); });
  table.add("deviation" + arguments, [](Call& call) { return variance(call, true); });
  table.add_list("variance_and_mean(x, axes=none, keep=false, root=false)", variance_and_mean);
  table.add("norm" + arguments, norm);
  table.add("amax" + arguments, amax);
  table.add("logsumexp" + arguments, logsumexp);
  table.add_list("top(x, k=1, axis=-1, keep=true, kind='topk')", top);
  table.add("cumsum(x)", cumsum);
  table.add("softmax(x, dtype=none, like=none)", [](Call& call) { return softmax_layer(call, false); });
  table.add("log_softmax(x, dtype=none, like=none)", [](Call& call) { return softmax_layer(call, true); });
}

}  // namespace plan::ops
