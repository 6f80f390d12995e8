// Activations, arithmetic, comparisons and dropout.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

enum class Keeps { nothing, input, output, both, input_or_output_in_place };

struct Unary {
  const char* name;
  Keeps keeps;
  int backward_temporaries = 0;  // Full-size results on the way to the gradient.
  bool autocasts_to_float = false;
  int backward_masks = 0;
};

constexpr auto kUnaries = std::to_array<Unary>({
    {"relu", Keeps::output},
    {"sigmoid", Keeps::output},
    {"tanh", Keeps::output},
    {"leaky_relu", Keeps::input_or_output_in_place},
    {"elu", Keeps::input_or_output_in_place},
    {"relu6", Keeps::input},
    {"hardtanh", Keeps::input},
    {"hardswish", Keeps::input},
    {"hardsigmoid", Keeps::input},
    {"silu", Keeps::input},
    {"gelu", Keeps::input},
    {"mish", Keeps::input},
    {"softplus", Keeps::input, 0, true},
    {"threshold", Keeps::input},
    {"clamp", Keeps::input, 0, false, 2},
    {"clamp_min", Keeps::input, 0, false, 1},
    {"nan_to_num", Keeps::input, 0, false, 3},
    {"abs", Keeps::input, 1},
    {"sin", Keeps::input, 1},
    {"cos", Keeps::input, 2},
    {"erf", Keeps::input, 4},
    {"log", Keeps::input, 0, true},
    {"log1p", Keeps::input, 1, true},
    {"exp", Keeps::output, 0, true},
    {"expm1", Keeps::output, 1, true},
    {"exp2", Keeps::output, 1},
    {"square", Keeps::input, 2, true},
    {"sqrt", Keeps::output, 1},
    {"rsqrt", Keeps::output, 2, true},
    {"reciprocal", Keeps::output, 2, true},
    {"neg", Keeps::nothing},
    {"round", Keeps::nothing},
});

// A result is laid out like its first operand. In these gradients that is the kept tensor, or a mask of it.
constexpr auto kFollowingKept =
    std::to_array<std::string_view>({"relu", "leaky_relu", "threshold", "clamp", "clamp_min", "erf"});

Tensor unary(Tape& tape, const Tensor& given, const Unary& op, bool in_place) {
  const bool recording = tape.grad_enabled && given.needs_grad();
  in_place = in_place && (tape.behaviours.activations_in_place || !recording);
  const Tensor x = op.autocasts_to_float && !in_place ? autocast_up(tape, given) : given;
  Keeps keeps = op.keeps;
  if (keeps == Keeps::input_or_output_in_place) keeps = in_place ? Keeps::output : Keeps::input;
  if (!in_place && tape.behaviours.relu_keeps_input && op.name == std::string_view("relu"))
    keeps = Keeps::input;

  Tensor kept;
  if ((keeps == Keeps::input || keeps == Keeps::both) && recording)
    kept = in_place ? tape.allocate_like(x) : x;
  if (in_place && kept.defined()) tape.sweep({&x}, {&kept});
  Tensor y = in_place ? x.detached() : tape.allocate_like(x);
  tape.sweep({&x}, {&y});
  if (keeps == Keeps::output) kept = y.detached();
  const bool follows_kept = has_item(kFollowingKept, op.name);
  const Tensor result = keeps == Keeps::both ? y.detached() : Tensor();
  const int count = op.backward_temporaries;
  tape.record({&y}, {&x}, {&kept, &result}, [count, masks = op.backward_masks, follows_kept](Backward& pass) {
    const Layout* grad = &pass.grad();
    const Layout* other = pass.saved(0).defined() ? &pass.saved(0) : grad;
    if (follows_kept) std::swap(grad, other);
    const Layout layout = laid_out_like(grad->shape, grad->dtype, {grad, other});
    const Tensors steps = temporaries(pass.tape, layout, count, masks);
    pass.results[0] = pass.tape.allocate(layout);
  });
  return y;
}

Tensor gradient_times(Backward& pass, const Tensor& factor) {
  return combined(pass.tape, pass.grad(), factor, false);
}

// The gradient where a mask holds, which is laid out like `like`.
Tensor gradient_under(Backward& pass, const Tensor& like) {
  return pass.tape.allocate(laid_out_like(pass.grad().shape, pass.grad().dtype, {&like, &pass.grad()}));
}

Tensor subtracted(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  Tensor y = combined(tape, a, b, in_place);
  tape.record({&y}, {&a, &b}, {}, [](Backward& pass) {
    if (pass.needs(1)) pass.results[1] = pass.tape.allocate_like(pass.grad());
    pass.results[0] = pass.grad();
  });
  return y;
}

// An in-place operator whose backward needs the overwritten operand copies it first.
Tensor before_overwriting(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  return in_place && tape.grad_enabled && b.needs_grad()
             ? tape.copy_of(a, laid_out_like(a.shape, a.dtype, {&a}))
             : a.detached();
}

Tensor divided(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  const Tensor original = before_overwriting(tape, a, b, in_place);
  const bool integers = !is_float(a.dtype) && !is_float(b.dtype);
  Tensor y = combined(tape, a, b, in_place, integers ? std::optional(DType::float32) : std::nullopt);
  tape.record({&y}, {&a, &b}, {kept_for(b, original), &b}, [](Backward& pass) {
    if (pass.needs(1)) {
      const Tensors steps = temporaries(pass.tape, pass.grad(), 3);  // -grad * ((a / b) / b)
      pass.results[1] = pass.tape.allocate_like(pass.grad());
    }
    if (pass.needs(0)) pass.results[0] = gradient_times(pass, pass.saved(1));
  });
  return y;
}

Tensor power(Tape& tape, const Tensor& base, const Tensor& exponent) {
  Tensor y = combined(tape, base, exponent);
  const Tensor result = exponent.needs_grad() ? y.detached() : Tensor();
  tape.record({&y}, {&base, &exponent}, {&base, &exponent, &result}, [](Backward& pass) {
    for (const size_t side : {1, 0}) {
      if (!pass.needs(side)) continue;
      const Tensors steps = temporaries(pass.tape, pass.grad(), side == 1 ? 3 : 4, 1);
      pass.results[side] =
          side == 1 ? pass.tape.allocate_like(pass.grad()) : gradient_under(pass, pass.saved(1));
    }
  });
  return y;
}

Tensor maximum(Call& call) {
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  Tensor y = combined(call.tape, a, b);
  call.tape.record({&y}, {&a, &b}, {&a, &b}, [ties = call.flag("shares_ties") ? 1 : 0](Backward& pass) {
    for (const size_t side : {1, 0}) {
      if (!pass.needs(side)) continue;
      const Tensors steps = temporaries(pass.tape, pass.grad(), ties, ties + 1);
      pass.results[side] = gradient_under(pass, pass.saved(0));
    }
  });
  return y;
}

// The result of an operator on three tensors, which leaves the first's place if it is in place.
Tensor of_three(Call& call, const Tensor& a, const Tensor& b, const Tensor& c) {
  const Dims shape = broadcast(a.shape, broadcast(b.shape, c.shape));
  if (call.flag("inplace")) return combined(call.tape, a, expand(call.tape, b.detached(), shape), true);
  const DType dtype = promote(a.dtype, c.defined() ? promote(b.dtype, c.dtype) : b.dtype);
  return call.tape.allocate(laid_out_like(shape, dtype, {&a, &b, &c}));
}

// x + a * b
Tensor addcmul(Call& call) {
  Tape& tape = call.tape;
  const auto operand = [&](const char* name) {
    if (call.flag("inplace")) return call.tensor(name);
    return autocast_to_widest(tape, call.tensor(name),
                              {&call.tensor("x"), &call.tensor("a"), &call.tensor("b")});
  };
  const Tensor b = operand("b");
  const Tensor a = operand("a");
  const Tensor x = operand("x");
  Tensor y = of_three(call, x, a, b);
  tape.record({&y}, {&a, &b, &x}, {kept_for(a, b), kept_for(b, a)}, [](Backward& pass) {
    for (const size_t side : {0, 1}) {
      if (pass.needs(side))
        pass.results[side] = gradient_times(pass, pass.tape.allocate_like(pass.saved(side)));
    }
    pass.results[2] = pass.grad();
  });
  return y;
}

// a + weight * (b - a)
Tensor lerp(Call& call) {
  const Tensor& a = call.tensor("a");
  const Tensor& b = call.tensor("b");
  const Tensor weight = call.value("weight").is_tensor() ? call.tensor("weight") : Tensor();
  Tensor y = of_three(call, a, b, weight);
  call.tape.record({&y}, {&b, &a, &weight}, {&weight, kept_for(weight, a), kept_for(weight, b)},
                   [](Backward& pass) {
                     for (const size_t side : {0, 1, 2}) {
                       if (!pass.needs(side)) continue;
                       const Tensors step = temporaries(pass.tape, side == 1 ? pass.saved(0) : pass.grad(),
                                                        side > 0 && pass.saved(0).defined() ? 1 : 0);
                       pass.results[side] = pass.tape.allocate_like(pass.grad());
                     }
                   });
  return y;
}

// It keeps both ends for the sake of complex numbers, and its gradient is a zero without storage.
Tensor sgn(Call& call) {
  const Tensor& x = call.tensor("x");
  Tensor y = call.tape.allocate_like(x);
  const Tensor result = y.detached();
  call.tape.record({&y}, {&x}, {&x, &result}, [](Backward& pass) {
    pass.results[0] =
        expand(pass.tape, pass.tape.allocate(packed({}, pass.grad().dtype)), pass.input(0).shape);
  });
  return y;
}

using TensorRule = Tensor (*)(Tape&, const Tensor&, const Tensor&, bool in_place);
using NumberRule = Tensor (*)(Tape&, const Tensor&, bool number_first, bool in_place);

Tensor shifted(Tape& tape, const Tensor& x, bool /*number_first*/, bool in_place) {
  Tensor y = in_place ? x.detached() : tape.allocate_like(x);
  tape.sweep({&x}, {&y});
  tape.record({&y}, {&x}, {}, pass_gradient);
  return y;
}

Tensor stretched(Tape& tape, const Tensor& x, bool /*number_first*/, bool in_place) {
  return unary(tape, x, {"mul", Keeps::nothing}, in_place);
}

void add_arithmetic(Table& table, const std::string& name, TensorRule with_tensor, NumberRule with_number) {
  table.add(name + "(a, b, inplace=false)", [=](Call& call) {
    const bool in_place = call.flag("inplace");
    if (call.value("a").is_number()) return with_number(call.tape, call.tensor("b"), true, false);
    if (call.value("b").is_number()) return with_number(call.tape, call.tensor("a"), false, in_place);
    return with_tensor(call.tape, call.tensor("a"), call.tensor("b"), in_place);
  });
}

Tensor compare(Call& call) {
  const Tensor& a = call.tensor(call.value("a").is_tensor() ? "a" : "b");
  return combined(call.tape, a, call.value("b").is_tensor() ? call.tensor("b") : a, false, DType::boolean);
}

Tensor where(Call& call) {
  const Tensor& condition = call.tensor("condition");
  const Tensor a = call.value("a").is_tensor() ? call.tensor("a") : Tensor();
  const Tensor b = call.value("b").is_tensor() ? call.tensor("b") : Tensor();
  const DType dtype = a.defined() && b.defined() ? promote(a.dtype, b.dtype)
                      : a.defined()              ? a.dtype
                                                 : b.dtype;
  const Dims shape = broadcast(condition.shape, broadcast(a.shape, b.shape));
  Tensor y = call.flag("inplace") ? call.tensor("b").detached()
                                  : call.tape.allocate(laid_out_like(shape, dtype, {&condition, &a, &b}));
  call.tape.sweep({&condition, &a, &b}, {&y});
  call.tape.record({&y}, {&a, &b}, {&condition}, [](Backward& pass) {
    for (const size_t side : {1, 0}) {
      if (pass.needs(side)) pass.results[side] = gradient_under(pass, pass.saved(0));
    }
  });
  return y;
}

Tensor masked_fill(Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& mask = call.tensor("mask");
  Tensor y = call.flag("inplace") ? x.detached()
                                  : call.tape.allocate(packed(broadcast(x.shape, mask.shape), x.dtype));
  call.tape.sweep({&x, &mask}, {&y});
  call.tape.record({&y}, {&x}, {&mask}, packed_gradient);
  return y;
}

Tensor prelu(Call& call) {
  Tape& tape = call.tape;
  const bool given = call.value("weight").is_tensor();
  const Tensor slope =
      autocast_down(tape, given ? call.tensor("weight") : call.weight("weight", {call.integer("slopes", 1)}));
  const Tensor x = autocast_down(tape, call.tensor("x"));
  Tensor y = tape.allocate_like(x);
  tape.record({&y}, {&x, &slope}, {&x, &slope}, [](Backward& pass) {
    const Layout& input = pass.input(0);
    pass.results[0] = pass.tape.allocate_like(input);
    Dims slopes = Dims::filled(input.rank(), 1);
    if (input.rank() > 1 && pass.input(1).elements() == input.shape[1]) slopes[1] = input.shape[1];
    const Tensor unsummed = pass.tape.allocate_like(input);
    if (pass.needs(1)) pass.results[1] = pass.tape.sum_to(unsummed, slopes);
  });
  return y;
}

Tensor dropout_layer(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const double rate = call.value("p").number();
  if (call.flag("channels")) require_rank(x, 2, limits::kRank);
  if (!tape.training || rate == 0) return x;
  if (!call.flag("channels") && !call.flag("inplace")) return dropout(tape, x);
  const Dims shape =
      call.flag("channels") ? x.shape.range(0, 2).followed_by(Dims::filled(x.rank() - 2, 1)) : x.shape;
  return multiplied(tape, x, tape.allocate(laid_out_like(shape, x.dtype, {&x})), call.flag("inplace"));
}

}  // namespace

Tensor combined(Tape& tape, const Tensor& a, const Tensor& b, bool in_place, std::optional<DType> dtype) {
  const Dims shape = broadcast(a.shape, b.shape);
  if (in_place && shape != a.shape) {
    throw ShapeError(strf("shape mismatch: {} does not fit in place into {}", format_shape(b.shape),
                          format_shape(a.shape)));
  }
  // A tensor without axes does not widen its partner.
  const bool alike = is_float(a.dtype) == is_float(b.dtype);
  const DType promoted = alike && b.rank() == 0   ? a.dtype
                         : alike && a.rank() == 0 ? b.dtype
                                                  : promote(a.dtype, b.dtype);
  Tensor y =
      in_place ? a.detached() : tape.allocate(laid_out_like(shape, dtype.value_or(promoted), {&a, &b}));
  tape.sweep({&a, &b}, {&y});
  return y;
}

Tensor multiplied(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  const Tensor original = before_overwriting(tape, a, b, in_place);
  Tensor y = combined(tape, a, b, in_place);
  tape.record({&y}, {&a, &b}, {kept_for(b, original), kept_for(a, b)}, [](Backward& pass) {
    if (pass.needs(1)) pass.results[1] = gradient_times(pass, pass.saved(0));
    if (pass.needs(0)) pass.results[0] = gradient_times(pass, pass.saved(1));
  });
  return y;
}

Tensor applied(Tape& tape, std::string_view function, const Tensor& x) {
  const auto is_it = [&](const Unary& op) { return op.name == function; };
  return unary(tape, x, *std::find_if(kUnaries.begin(), kUnaries.end(), is_it), false);
}

Tensor scaled(Tape& tape, const Tensor& x) { return stretched(tape, x, false, false); }

Tensor added(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  Tensor y = combined(tape, a, b, in_place);
  tape.record({&y}, {&a, &b}, {}, pass_gradient);
  return y;
}

Tensor dropout(Tape& tape, const Tensor& x) {
  const DType mask_type = tape.behaviours.one_byte_dropout_mask ? DType::boolean : x.dtype;
  return multiplied(tape, x, tape.allocate(laid_out_like(x.shape, mask_type, {&x})), false);
}

void add_elementwise(Table& table) {
  for (const Unary& op : kUnaries) {
    table.add(strf("{}(x, inplace=false)", op.name),
              [&op](Call& call) { return unary(call.tape, call.tensor("x"), op, call.flag("inplace")); });
  }
  add_arithmetic(table, "add", added, shifted);
  add_arithmetic(table, "mul", multiplied, stretched);
  add_arithmetic(table, "sub", subtracted, [](Tape& tape, const Tensor& x, bool number_first, bool in_place) {
    return (number_first ? stretched : shifted)(tape, x, false, in_place);
  });
  add_arithmetic(table, "div", divided, [](Tape& tape, const Tensor& x, bool number_first, bool in_place) {
    if (number_first) return scaled(tape, unary(tape, x, {"reciprocal", Keeps::output, 2, true}, false));
    return stretched(tape, is_float(x.dtype) ? x : cast(tape, x, DType::float32), false, in_place);
  });
  add_arithmetic(
      table, "pow",
      [](Tape& tape, const Tensor& a, const Tensor& b, bool /*in_place*/) {
        return power(tape, autocast_up(tape, a), autocast_up(tape, b));
      },
      [](Tape& tape, const Tensor& x, bool number_first, bool in_place) {
        if (!number_first) return unary(tape, x, {"pow", Keeps::input, 2, true}, in_place);
        Tensor y = unary(tape, x, {"pow", Keeps::both, 1, true}, false);
        y.strides = packed(y.shape, y.dtype).strides;
        return y;
      });
  table.add("maximum(a, b, shares_ties=true)", maximum);
  table.add("addcmul(x, a, b, inplace=false)", addcmul);
  table.add("lerp(a, b, weight=0.5, inplace=false)", lerp);
  table.add("sgn(x)", sgn);
  table.add("compare(a, b=none)", compare);
  table.add("where(condition, a, b, inplace=false)", where);
  table.add("masked_fill(x, mask, inplace=false)", masked_fill);
  table.add("prelu(x, slopes=1, weight=true)", prelu);
  table.add("dropout(x, p=0.5, channels=false, inplace=false)", dropout_layer);
}

}  // namespace plan::ops
