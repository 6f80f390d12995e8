// Activations, arithmetic, comparisons and dropout.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

enum class Keeps { nothing, input, output, input_or_output_in_place };

struct Unary {
  const char* name;
  Keeps keeps;
  int backward_temporaries = 0;  // Full-size results on the way to the gradient.
  bool autocasts_to_float = false;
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
    {"clamp", Keeps::input},
    {"abs", Keeps::input, 1},
    {"sin", Keeps::input, 1},
    {"cos", Keeps::input, 2},
    {"erf", Keeps::input, 4},
    {"log", Keeps::input, 0, true},
    {"exp", Keeps::output, 0, true},
    {"sqrt", Keeps::output, 1},
    {"rsqrt", Keeps::output, 2, true},
    {"reciprocal", Keeps::output, 2, true},
    {"neg", Keeps::nothing},
    {"round", Keeps::nothing},
});

Tensor unary(Tape& tape, const Tensor& given, const Unary& op, bool in_place) {
  const bool recording = tape.grad_enabled && given.needs_grad();
  in_place = in_place && (tape.behaviours.activations_in_place || !recording);
  const Tensor x = op.autocasts_to_float && !in_place ? autocast_up(tape, given) : given;
  Keeps keeps = op.keeps;
  if (keeps == Keeps::input_or_output_in_place) keeps = in_place ? Keeps::output : Keeps::input;
  if (!in_place && tape.behaviours.relu_keeps_input && op.name == std::string_view("relu"))
    keeps = Keeps::input;

  Tensor kept;
  if (keeps == Keeps::input && recording) kept = in_place ? tape.allocate_like(x) : x;
  Tensor y = in_place ? x.detached() : tape.allocate_like(x);
  if (keeps == Keeps::output) kept = y.detached();
  const bool follows_kept =
      op.name == std::string_view("relu");  // Its backward kernel lists the kept tensor first.
  tape.record({&y}, {&x}, {&kept}, [temporaries = op.backward_temporaries, follows_kept](Backward& pass) {
    const Layout* grad = &pass.grad();
    const Layout* other = pass.saved(0).defined() ? &pass.saved(0) : grad;
    if (follows_kept) std::swap(grad, other);
    const Layout layout = laid_out_like(grad->shape, grad->dtype, {grad, other});
    Tensors steps(temporaries);
    for (Tensor& step : steps) step = pass.tape.allocate(layout);
    pass.results[0] = pass.tape.allocate(layout);
  });
  return y;
}

Tensor combined(Tape& tape, const Tensor& a, const Tensor& b, bool in_place,
                std::optional<DType> dtype = {}) {
  const Dims shape = broadcast(a.shape, b.shape);
  if (in_place && shape != a.shape) {
    throw ShapeError(strf("shape mismatch: {} does not fit in place into {}", format_shape(b.shape),
                          format_shape(a.shape)));
  }
  if (in_place) return a.detached();
  // A tensor without axes does not widen its partner.
  const bool alike = is_float(a.dtype) == is_float(b.dtype);
  const DType promoted = alike && b.rank() == 0   ? a.dtype
                         : alike && a.rank() == 0 ? b.dtype
                                                  : promote(a.dtype, b.dtype);
  return tape.allocate(laid_out_like(shape, dtype.value_or(promoted), {&a, &b}));
}

Tensor gradient_times(Backward& pass, const Tensor& factor) {
  return combined(pass.tape, pass.grad(), factor, false);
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
  return in_place && tape.grad_enabled && b.needs_grad() ? tape.allocate_like(a) : a.detached();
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

Tensor divided(Tape& tape, const Tensor& a, const Tensor& b, bool in_place) {
  const Tensor original = before_overwriting(tape, a, b, in_place);
  const bool integers = !is_float(a.dtype) && !is_float(b.dtype);
  Tensor y = combined(tape, a, b, in_place, integers ? std::optional(DType::float32) : std::nullopt);
  tape.record({&y}, {&a, &b}, {kept_for(b, original), &b}, [](Backward& pass) {
    if (pass.needs(1)) {
      Tensors steps(3);  // -grad * ((a / b) / b)
      for (Tensor& step : steps) step = pass.tape.allocate_like(pass.grad());
      pass.results[1] = pass.tape.allocate_like(pass.grad());
    }
    if (pass.needs(0)) pass.results[0] = gradient_times(pass, pass.saved(1));
  });
  return y;
}

// For operators that keep both operands and need `temporaries` full-size steps for each gradient.
Tensor keeping_both(Tape& tape, const Tensor& a, const Tensor& b, int temporaries) {
  Tensor y = combined(tape, a, b, false);
  tape.record({&y}, {&a, &b}, {&a, &b}, [temporaries](Backward& pass) {
    for (const size_t side : {1, 0}) {
      if (!pass.needs(side)) continue;
      Tensors steps(temporaries);
      for (Tensor& step : steps) step = pass.tape.allocate_like(pass.grad());
      pass.results[side] = pass.tape.allocate_like(pass.grad());
    }
  });
  return y;
}

using TensorRule = Tensor (*)(Tape&, const Tensor&, const Tensor&, bool in_place);
using NumberRule = Tensor (*)(Tape&, const Tensor&, bool number_first, bool in_place);

Tensor shifted(Tape& tape, const Tensor& x, bool /*number_first*/, bool in_place) {
  Tensor y = in_place ? x.detached() : tape.allocate_like(x);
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
                                  : call.tape.allocate(laid_out_like(shape, dtype, {&b, &a, &condition}));
  call.tape.record({&y}, {&a, &b}, {&condition}, [](Backward& pass) {
    for (const size_t side : {0, 1}) {
      if (pass.needs(side)) pass.results[side] = pass.tape.allocate_like(pass.grad());
    }
  });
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
    pass.results[0] = pass.tape.allocate_like(pass.grad());
    const Tensor unsummed = pass.tape.allocate_like(pass.grad());
    pass.results[1] = pass.tape.allocate_like(pass.input(1));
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
        return keeping_both(tape, autocast_up(tape, a), autocast_up(tape, b), 3);
      },
      [](Tape& tape, const Tensor& x, bool /*number_first*/, bool in_place) {
        return unary(tape, x, {"pow", Keeps::input, 2, true}, in_place);
      });
  table.add("maximum(a, b)",
            [](Call& call) { return keeping_both(call.tape, call.tensor("a"), call.tensor("b"), 1); });
  table.add("compare(a, b=none)", compare);
  table.add("where(condition, a, b, inplace=false)", where);
  table.add("prelu(x, slopes=1, weight=true)", prelu);
  table.add("dropout(x, p=0.5, channels=false, inplace=false)", dropout_layer);
}

}  // namespace plan::ops
