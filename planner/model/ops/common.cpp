#include "model/ops/common.hpp"

namespace plan::ops {

void Table::add(const std::string& signature, std::function<Tensor(Call&)> run) {
  const Operator op{
      .signature = parse_signature(signature),
      .run = [run = std::move(run)](Call& call, Tensors& results) { results.push_back(run(call)); }};
  entries[op.signature.name] = op;
}

void Table::add_list(const std::string& signature, std::function<Tensors(Call&)> run) {
  const Operator op{.signature = parse_signature(signature),
                    .run = [run = std::move(run)](Call& call, Tensors& results) { results = run(call); },
                    .gives_list = true};
  entries[op.signature.name] = op;
}

void require_rank(const Layout& tensor, int least, int most) {
  if (tensor.rank() >= least && tensor.rank() <= most) return;
  throw ShapeError(strf("shape mismatch: expected {} axes, but the tensor is {}",
                        least == most ? strf("{}", least) : strf("{} to {}", least, most),
                        format_shape(tensor.shape)));
}

void limit_elements(Tape& tape, const Layout& tensor) {
  if (tensor.elements() > kMostIndexed) tape.break_limit(BrokenLimit::Kind::too_many_elements);
}

std::vector<const Tensor*> pointers_to(const Tensors& tensors) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

std::vector<Tensor*> writable_pointers_to(Tensors& tensors) {
  std::vector<Tensor*> pointers;
  for (Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

const Tensor* kept_for(const Tensor& partner, const Tensor& tensor) {
  static const Tensor nothing;
  return partner.needs_grad() ? &tensor : &nothing;
}

void pass_gradient(Backward& pass) {
  for (Tensor& result : pass.results) result = pass.grad();
}

void fresh_gradients(Backward& pass) {
  for (size_t i = 0; i < pass.results.size(); ++i) {
    if (!pass.needs(i)) continue;
    const Layout& input = pass.input(i);
    pass.results[i] = pass.tape.allocate(packed(input.shape, input.dtype, input.suggests_channels_last()));
  }
}

void packed_gradient(Backward& pass) {
  pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype));
}

Tensors temporaries(Tape& tape, const Layout& like, int count, int masks) {
  Tensors all;
  for (int i = 0; i < count + masks; ++i) {
    const Tensor& step = all.emplace_back(
        tape.allocate(laid_out_like(like.shape, i < count ? like.dtype : DType::boolean, {&like})));
    tape.sweep({&step}, {&step});  // It is made from one of its own size.
  }
  return all;
}

Tensor cast(Tape& tape, const Tensor& x, DType dtype) {
  if (x.dtype == dtype) return x;
  Tensor y = tape.allocate(laid_out_like(x.shape, dtype, {&x}));
  tape.record({&y}, {&x}, {}, pass_gradient);
  return y;
}

Tensor autocast_down(Tape& tape, const Tensor& x) {
  if (!tape.autocast || !x.defined() || !is_float(x.dtype) || x.dtype == DType::float64) return x;
  if (!x.needs_grad() || !x.edge.node->is_weight) return cast(tape, x, *tape.autocast);
  const auto [entry, added] = tape.cast_weights.try_emplace(x.storage->id);
  if (added) entry->second = cast(tape, x, *tape.autocast);
  return entry->second;
}

Tensor autocast_up(Tape& tape, const Tensor& x) {
  return tape.autocast && x.defined() && is_half(x.dtype) ? cast(tape, x, DType::float32) : x;
}

Tensor autocast_to_widest(Tape& tape, const Tensor& x, TensorList<const Tensor*> others) {
  const auto is_wide = [](const Tensor* other) { return other->dtype == DType::float32; };
  return std::any_of(others.begin(), others.end(), is_wide) ? autocast_up(tape, x) : x;
}

Tensor contiguous(Tape& tape, const Tensor& x, bool channels_last) {
  if (x.is_packed(channels_last)) return x;
  Tensor y = tape.allocate(packed(x.shape, x.dtype, channels_last));
  tape.record({&y}, {&x}, {}, pass_gradient);
  return y;
}

}  // namespace plan::ops
