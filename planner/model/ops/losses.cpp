#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

Tensor negative_log_likelihood(Tape& tape, const Tensor& given, const Tensor& target, bool reduced) {
  require_rank(given, 2, 5);
  const Dims positions = given.shape.range(0, 1).followed_by(given.shape.range(2, given.rank()));
  if (target.shape != positions) {
    throw ShapeError(strf("shape mismatch: scores of {} need labels of {}, not {}", format_shape(given.shape),
                          format_shape(positions), format_shape(target.shape)));
  }
  const Tensor scores = autocast_up(tape, given);
  Tensor loss = tape.allocate(packed(reduced ? Dims() : positions, scores.dtype));
  const Tensor total_weight = tape.allocate(packed({}, scores.dtype));
  tape.sweep({&target, &target}, {&loss}, Kernel::Kind::strided);  // It reads one score for each label.
  tape.record({&loss}, {&scores}, {&scores, &target, &total_weight}, [](Backward& pass) {
    fresh_gradients(pass);
    pass.tape.sweep({&pass.saved(1)}, {pass.results.data()});
  });
  return loss;
}

Tensor cross_entropy(Call& call) {
  const Tensor& x = call.tensor("x");
  return negative_log_likelihood(call.tape, softmax(call.tape, x, x.dtype, true), call.tensor("target"),
                                 call.flag("reduce"));
}

// Losses computed element by element and then averaged. Some leave the scalar on the full-size storage
// (Loss.cpp).
Tensor pointwise_loss(Call& call, bool result_keeps_storage, int forward_temporaries) {
  Tape& tape = call.tape;
  const Tensor x = autocast_up(tape, call.tensor("x"));
  const Tensor target = autocast_up(tape, call.tensor("target"));
  const Layout full = laid_out_like(broadcast(x.shape, target.shape), x.dtype, {&x, &target});
  Tensor loss = tape.allocate(result_keeps_storage || !call.flag("reduce") ? full : packed({}, x.dtype));
  Tensors steps(forward_temporaries + (call.flag("reduce") ? 1 : 0));
  for (Tensor& step : steps) step = tape.allocate(full, Category::scratch);
  if (call.flag("reduce")) static_cast<Layout&>(loss) = packed({}, x.dtype);
  tape.record({&loss}, {&x, &target}, {&x, &target},
              [follows_input = forward_temporaries > 0](Backward& pass) {
                for (const size_t side : {0, 1}) {
                  const Layout& input = pass.input(side);
                  if (pass.needs(side))
                    pass.results[side] = pass.tape.allocate(
                        packed(input.shape, input.dtype, follows_input && input.suggests_channels_last()));
                }
              });
  return loss;
}

}  // namespace

void add_losses(Table& table) {
  const std::string arguments = "(x, target, reduce=true)";
  table.add("cross_entropy" + arguments, cross_entropy);
  table.add("nll_loss" + arguments, [](Call& call) {
    return negative_log_likelihood(call.tape, call.tensor("x"), call.tensor("target"), call.flag("reduce"));
  });
  table.add("mse_loss" + arguments, [](Call& call) { return pointwise_loss(call, true, 0); });
  table.add("smooth_l1_loss" + arguments, [](Call& call) { return pointwise_loss(call, true, 0); });
  table.add("huber_loss" + arguments, [](Call& call) { return pointwise_loss(call, false, 0); });
  table.add("binary_cross_entropy_with_logits" + arguments,
            [](Call& call) { return pointwise_loss(call, false, 1); });
  table.add("binary_cross_entropy" + arguments, [](Call& call) { return pointwise_loss(call, false, 0); });
}

}  // namespace plan::ops
