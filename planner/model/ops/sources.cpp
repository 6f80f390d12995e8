// Operators that bring tensors into being, and the stand-in for a user's own autograd function.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

Tensor new_tensor(Call& call) {
  const Tensor like = call.optional_tensor("like");
  if (!call.has("shape") && !like.defined()) throw InputError("give a shape, or like=another tensor");
  const DType dtype = call.has("dtype") ? call.dtype("dtype")
                      : like.defined()  ? like.dtype
                                        : call.tape.settings.float_type;
  Tensor y = call.tape.allocate(call.has("shape") ? packed(call.value("shape").dims(), dtype)
                                                  : laid_out_like(like.shape, dtype, {&like}));
  call.tape.sweep({}, {&y});
  return y;
}

// For a loop that is described by its first few rounds. It decides no memory.
Tensor counted(Call& call) {
  const double times = call.value("times").number();
  if (times < 0) throw InputError("'times' cannot be negative");
  call.tape.times = times;
  return call.tensor("x");
}

Tensor declared(const Call& call, WeightRole role) {
  return call.weight_source("", packed(call.value("shape").dims(), call.dtype("dtype")), role);
}

// An element-wise backward lays its result out as the gradient that it gets. Where the input is laid out
// otherwise, whatever made the input has to convert it, so this is also the larger of the two guesses.
void gradients_like_incoming(Backward& pass) {
  const auto incoming = std::ranges::find_if(pass.node.grads, &Tensor::defined);
  for (size_t i = 0; i < pass.results.size(); ++i) {
    if (!pass.needs(i)) continue;
    const Layout& input = pass.input(i);
    const Layout& like = incoming->shape == input.shape ? *incoming : input;
    // One that has cast its inputs up works in that type, and autograd casts the result back.
    const DType dtype =
        element_bytes(incoming->dtype) > element_bytes(input.dtype) ? incoming->dtype : input.dtype;
    pass.results[i] = pass.tape.allocate(packed(input.shape, dtype, like.suggests_channels_last()));
  }
}

// `results` were computed without gradients; this ties them to `inputs` as torch.autograd.Function does.
Tensors custom_function(Call& call) {
  Tensors results = call.tensors("results");
  for (Tensor& result : results) result = result.detached();
  std::vector<Tensor*> outputs = writable_pointers_to(results);
  std::erase_if(outputs, [](const Tensor* output) { return !is_float(output->dtype); });
  const Tensors inputs = call.tensors("inputs");
  const Tensors saved = call.tensors("saves");
  const double extra = std::clamp(call.value("backward_extra").number(), 0.0, 1024.0);
  Bytes largest = 0;
  for (const Tensor& tensor : inputs) largest = std::max(largest, tensor.bytes());
  for (const Tensor& tensor : results) largest = std::max(largest, tensor.bytes());
  call.tape.record(outputs, pointers_to(inputs), pointers_to(saved),
                   [bytes = scaled_by(largest, extra)](Backward& pass) {
                     const Tensor temporaries = pass.tape.allocate_bytes(bytes, Category::gradients);
                     gradients_like_incoming(pass);
                   });
  return results;
}

// Data parallelism collects every GPU's result on the first.
Tensor gather_replicas(Call& call) {
  const Tensor& x = call.tensor("x");
  Dims shape = x.rank() == 0 ? Dims{1} : x.shape;
  shape[0] = ceil_div(checked_mul(shape[0], call.integer("total", 1)), call.integer("chunk", 1));
  Tensor y = call.tape.allocate(packed(shape, x.dtype, x.suggests_channels_last()));
  call.tape.record({&y}, {&x}, {}, [](Backward& pass) {
    pass.results[0] = pass.grad();
    pass.results[0].shape = pass.input(0).shape;
    if (pass.input(0).rank() == 0) pass.results[0].strides = {};
  });
  return y;
}

}  // namespace

void add_sources(Table& table) {
  table.add("tensor(shape=none, dtype=none, like=none)", new_tensor);
  table.add("weight(shape, dtype='float', frozen=false)", [](Call& call) {
    return declared(call, call.flag("frozen") ? WeightRole::frozen : WeightRole::trained);
  });
  table.add("buffer(shape, dtype='float')", [](Call& call) { return declared(call, WeightRole::buffer); });
  table.add_list("function(results, inputs, saves=[], backward_extra=0)", custom_function);
  table.add("counted(x, times)", counted);
  table.add("gather_replicas(x, chunk, total)", gather_replicas);
}

}  // namespace plan::ops
