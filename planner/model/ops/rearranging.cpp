// Operators that copy the same values into a new tensor.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

// The result is written piece by piece, and backward copies the whole gradient for each piece (PadNd.cpp).
Tensor wrapped_around(Tape& tape, const Tensor& x, const Dims& shape) {
  Tensor y = tape.allocate(packed(shape, x.dtype));
  tape.record({&y}, {&x}, {}, [](Backward& pass) {
    const Tensors copies = temporaries(pass.tape, pass.grad(), 1);
    packed_gradient(pass);
  });
  return y;
}

Tensor pad(Call& call) {
  const Tensor& x = call.tensor("x");
  const Dims amounts = call.value("amounts").dims();
  if (amounts.size() % 2 != 0 || amounts.size() / 2 > x.rank()) {
    throw ShapeError("'amounts' takes a pair for each padded axis, the last axis first");
  }
  Dims shape = x.shape;
  for (int i = 0; i < amounts.size(); ++i) {
    shape[x.rank() - 1 - i / 2] = checked_add(shape[x.rank() - 1 - i / 2], amounts[i]);
  }
  enum class Mode { constant, reflect, replicate, circular };
  const auto mode = static_cast<Mode>(
      choose("mode", call.value("mode").text(), {"constant", "reflect", "replicate", "circular"}));
  if (mode == Mode::circular) return wrapped_around(call.tape, x, shape);
  const bool constant = mode == Mode::constant;
  Tensor y = call.tape.allocate(packed(shape, x.dtype, constant && x.suggests_channels_last()));
  if (!constant) limit_elements(call.tape, x);
  if (mode == Mode::reflect) call.tape.packed_scratch(x);
  const Tensor kept = constant ? Tensor() : x;
  call.tape.record({&y}, {&x}, {&kept}, [constant](Backward& pass) {
    pass.results[0] = pass.tape.allocate(
        packed(pass.input(0).shape, pass.grad().dtype, constant && pass.grad().suggests_channels_last()));
  });
  return y;
}

// One copy for each rolled axis, from a packed tensor.
Tensor rolled(Tape& tape, const Tensor& x, int64_t axes) {
  Tensor y = tape.packed_scratch(x);
  for (int64_t i = 1; i < axes; ++i) y = tape.allocate(packed(x.shape, x.dtype), Category::scratch);
  return tape.allocate(packed(x.shape, x.dtype));
}

Tensor roll(Call& call) {
  const Tensor& x = call.tensor("x");
  const int64_t axes = std::min<int64_t>(call.integer("axes", 1), limits::kRank);
  Tensor y = rolled(call.tape, x, axes);
  call.tape.record({&y}, {&x}, {},
                   [axes](Backward& pass) { pass.results[0] = rolled(pass.tape, pass.grad(), axes); });
  return y;
}

// The same elements in another order or repeated: pixel shuffle, repeat, tril.
Tensor rearrange(Call& call) {
  const Tensor& x = call.tensor("x");
  Tensor y = call.tape.allocate(packed(call.has("shape") ? call.value("shape").dims() : x.shape, x.dtype));
  call.tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

Tensor flip(Call& call) {
  const Tensor& x = call.tensor("x");
  Tensor y = call.tape.allocate_like(x);
  call.tape.record({&y}, {&x}, {},
                   [](Backward& pass) { pass.results[0] = pass.tape.allocate_like(pass.grad()); });
  return y;
}

// im2col and col2im start from a tensor like their input, which only gives way to a larger one (Im2Col.cu).
Tensor refolded(Tape& tape, const Tensor& x, const Dims& shape) {
  const Layout layout = packed(shape, x.dtype);
  if (layout.bytes() <= x.bytes()) {
    const Tensor y = tape.allocate(packed(x.shape, x.dtype));
    tape.packed_scratch(x);
    return {layout, y.storage, {}};
  }
  const Tensor outgrown = tape.allocate(packed(x.shape, x.dtype), Category::scratch);
  const Tensor input = tape.packed_scratch(x);
  return tape.allocate(layout);
}

Tensor refold(Call& call) {
  const Tensor& x = call.tensor("x");
  Tensor y = refolded(call.tape, x, call.value("shape").dims());
  call.tape.record({&y}, {&x}, {}, [](Backward& pass) {
    pass.results[0] = refolded(pass.tape, pass.grad(), pass.input(0).shape);
  });
  return y;
}

Tensor copy(Call& call) {
  const Tensor& x = call.tensor("x");
  Tensor y =
      call.flag("contiguous") ? call.tape.allocate(packed(x.shape, x.dtype)) : call.tape.allocate_like(x);
  call.tape.record({&y}, {&x}, {}, pass_gradient);
  return y;
}

}  // namespace

void add_rearranging(Table& table) {
  table.add("pad(x, amounts, mode='constant')", pad);
  table.add("roll(x, axes=1)", roll);
  table.add("rearrange(x, shape=none)", rearrange);
  table.add("copy(x, contiguous=false)", copy);
  table.add("contiguous(x, channels_last=false)",
            [](Call& call) { return contiguous(call.tape, call.tensor("x"), call.flag("channels_last")); });
  table.add("cast(x, dtype='float', like=none)", [](Call& call) {
    return cast(call.tape, call.tensor("x"),
                call.has("like") ? call.tensor("like").dtype : call.dtype("dtype"));
  });
  table.add("flip(x)", flip);
  table.add("refold(x, shape)", refold);
  table.add("autocast_up(x)", [](Call& call) { return autocast_up(call.tape, call.tensor("x")); });
  table.add("autocast_down(x)", [](Call& call) { return autocast_down(call.tape, call.tensor("x")); });
}

}  // namespace plan::ops
