// Modulated deformable convolution, as the DCNv2 extension for PyTorch 0.4 allocates it.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

// It unfolds one image at a time into `columns`. That buffer and a plane of ones belong to the function
// object, so they are kept for backward along with the inputs.
Tensor deformable_convolution(Call& call) {
  Tape& tape = call.tape;
  require_rank(call.tensor("x"), 4, 4);
  const int64_t kernel = call.integer("kernel", 1);
  const int64_t channels = call.integer("channels", 1);
  const Dims given = call.tensor("x").shape;
  const Tensor weight = call.weight("weight", {channels, given[1], kernel, kernel});
  const Tensor bias = call.weight("bias", {channels});
  // Its kernels take packed tensors of the weights' type only.
  const auto operand = [&](const char* name) {
    return contiguous(tape, cast(tape, call.tensor(name), weight.dtype));
  };
  const Tensor x = operand("x");
  const Tensor offsets = operand("offsets");
  const Tensor mask = operand("mask");
  Tensor y = tape.allocate(packed({given[0], channels, given[2], given[3]}, x.dtype));
  const Tensor ones = tape.allocate(packed({given[2], given[3]}, x.dtype));
  const Tensor columns = tape.allocate(packed({given[1], kernel, kernel, given[2], given[3]}, x.dtype));
  tape.use_blas(false);
  tape.multiply_adds += static_cast<double>(y.elements()) * static_cast<double>(given[1] * kernel * kernel);
  tape.record({&y}, {&x, &offsets, &mask, &weight, &bias}, {&x, &offsets, &mask, &weight, &ones, &columns},
              [](Backward& pass) {
                pass.tape.use_blas(false);
                fresh_gradients(pass);
              });
  return y;
}

}  // namespace

void add_deformable(Table& table) {
  table.add("deform_conv(x, offsets, mask, channels, kernel=3, weight=true, bias=true)",
            deformable_convolution);
}

}  // namespace plan::ops
