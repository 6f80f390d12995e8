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
  const Kernel product = product_kernel({given[0], channels, given[1] * kernel * kernel, given[2] * given[3]},
                                        x.dtype, tape.settings.tf32_products);
  const Kernel unfolding{.kind = Kernel::Kind::resampling, .traffic_bytes = product.traffic_bytes};
  for (const Kernel& each : {unfolding, product}) tape.launch(each, {&y});
  tape.record({&y}, {&x, &offsets, &mask, &weight, &bias}, {&x, &offsets, &mask, &weight, &ones, &columns},
              [product, unfolding](Backward& pass) {
                pass.tape.use_blas(false);
                fresh_gradients(pass);
                // The columns' gradient goes to the offsets and to the input, and they are unfolded again for
                // the weights'.
                for (const Kernel& each : {product, unfolding, unfolding, unfolding, product})
                  pass.tape.launch(each, pointers_to(pass.results));
              });
  return y;
}

}  // namespace

void add_deformable(Table& table) {
  table.add("deform_conv(x, offsets, mask, channels, kernel=3, weight=true, bias=true)",
            deformable_convolution);
}

}  // namespace plan::ops
