// Scaled dot-product attention. Which kernel runs follows PyTorch's sdp_utils.cpp, and what each allocates
// follows attention.cpp, attention_backward.cu and flash_api.cpp.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

struct Operands {
  Tensor q;
  Tensor k;
  Tensor v;
  Tensor mask;

  int64_t heads() const { return q.shape[0] * q.shape[1]; }  // Of the whole batch.
  int64_t length() const { return q.shape[2]; }
  bool need_grad() const { return q.needs_grad() || k.needs_grad() || v.needs_grad() || mask.needs_grad(); }
};

Tensor copied(Tape& tape, const Tensor& x, const Dims& shape) {
  Tensor y = tape.allocate(packed(shape, x.dtype));
  tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

Tensor plain_attention(Tape& tape, const Operands& given, bool drops) {
  const bool widens = tape.behaviours.widens_plain_attention;
  const auto wide = [&](const Tensor& x) {
    return widens && is_half(x.dtype) ? cast(tape, x, DType::float32) : x;
  };
  const Tensor q = wide(given.q);
  const Tensor k = wide(given.k);
  const Tensor v = wide(given.v);
  const Tensor scaled_q = scaled(tape, q);
  const auto for_each_head = [&](const Tensor& shared) {
    if (q.rank() != 4 || shared.shape[1] == q.shape[1]) return shared;
    return copied(tape, shared, {shared.shape[0], q.shape[1], shared.shape[2], shared.shape[3]});
  };
  const Tensor keys = for_each_head(k);
  const Tensor values = for_each_head(v);
  Tensor scores = matmul(tape, scaled_q, scaled(tape, transpose(tape, keys, k.rank() - 2, k.rank() - 1)));
  if (given.mask.defined()) scores = added(tape, scores, given.mask, true);
  Tensor weights = softmax(tape, scores, scores.dtype, false);
  if (widens) tape.allocate(packed(scores.shape, DType::boolean), Category::scratch);
  scores = {};
  if (drops) weights = dropout(tape, weights);
  const Tensor returned_weights = cast(tape, weights.detached(), given.q.dtype);
  return cast(tape, matmul(tape, weights, values), given.q.dtype);
}

// The fused kernels work on batch x length x heads x width, of which callers see a transposed view.
Layout by_position(const Dims& shape, DType dtype) {
  Layout layout = packed({shape[0], shape[2], shape[1], shape[3]}, dtype);
  layout.shape = shape;
  std::swap(layout.strides[1], layout.strides[2]);
  return layout;
}

Tensor packed_by_position(Tape& tape, const Tensor& x) {
  return tape.packed_scratch(transpose(tape, x.detached(), 1, 2));
}

// A copy whose rows are a multiple of 8 long, or `x` if they are that already.
Tensor with_aligned_rows(Tape& tape, const Tensor& x) {
  Dims shape = x.shape;
  shape.back() = round_up(shape.back(), 8);
  return shape == x.shape ? x : copied(tape, x, shape);
}

Tensor cropped_to(Tape& tape, const Tensor& x, int64_t width) {
  if (x.shape.back() == width) return x;
  Tensor y = x.detached();
  y.shape.back() = width;
  tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

void launch_fused(Tape& tape, const Operands& given, const Tensor& y) {
  tape.launch(attention_kernel(given.q.shape, given.v.shape, y.dtype, false), {&y});
}

void launch_fused_backward(Backward& pass) {
  const Layout& query = pass.input(0);
  pass.tape.launch(attention_kernel(query.shape, pass.input(2).shape, query.dtype, true),
                   pointers_to(pass.results));
}

void flash_backward(Backward& pass) {
  Tape& tape = pass.tape;
  const Tensor grad = packed_by_position(tape, pass.grad());
  const Tensor output = packed_by_position(tape, pass.saved(3));
  for (const size_t i : {0, 1, 2}) pass.results[i] = tape.allocate_like(pass.input(i));
  launch_fused_backward(pass);
  const Dims& q = pass.input(0).shape;
  const Bytes row_bytes = checked_mul(4 * q[0] * q[1], round_up(q[2], 128));
  const Tensor row_sums = tape.allocate_bytes(row_bytes, Category::scratch);
  const int64_t width = q[3] <= 192 ? round_up(q[3], 32) : 256;
  const Tensor query_sums = tape.allocate_bytes(checked_mul(row_bytes, width), Category::scratch);
  const Layout& k = pass.input(1);
  const Tensors for_each_head =
      temporaries(tape, packed({q[0], q[1], k.shape[2], k.shape[3]}, k.dtype), k.shape[1] == q[1] ? 0 : 2);
}

Tensor flash_attention(Tape& tape, const Operands& given) {
  const Tensor q = with_aligned_rows(tape, given.q);
  const Tensor k = with_aligned_rows(tape, given.k);
  const Tensor v = with_aligned_rows(tape, given.v);
  Tensor y = tape.allocate_like(q);
  const Tensor log_sums = tape.allocate(packed({given.heads(), given.length()}, DType::float32));
  const Tensor output = y.detached();
  launch_fused(tape, given, y);
  tape.record({&y}, {&q, &k, &v}, {&q, &k, &v, &output, &log_sums}, flash_backward);
  return cropped_to(tape, y, given.v.shape[3]);
}

void efficient_backward(Backward& pass) {
  constexpr int64_t kTile = 64;
  constexpr Bytes kTileHeaderBytes = 16;
  Tape& tape = pass.tape;
  const Tensor grad = packed_by_position(tape, pass.grad());
  for (const size_t i : {0, 1, 2})
    pass.results[i] = tape.allocate(by_position(pass.input(i).shape, grad.dtype));
  const Dims& q = pass.input(0).shape;
  if (pass.needs(3)) {
    const int64_t keys = pass.input(1).shape[2];
    pass.results[3] = tape.allocate(packed({q[0], q[1], q[2], round_up(keys, 16)}, grad.dtype));
    pass.results[3].shape.back() = keys;
  }
  launch_fused_backward(pass);
  // Only the half-precision kernels sum each row of the gradient times the output themselves.
  Tensor products = tape.allocate_bytes(is_half(grad.dtype) ? 0 : grad.bytes(), Category::scratch);
  const Tensor row_sums = tape.allocate_bytes(4 * q[0] * q[1] * q[2], Category::scratch);
  products = {};
  const int64_t rows = std::max(q[3], grad.shape[3]) > kTile ? 2 * kTile : kTile;
  const int64_t tiles = checked_mul(q[0] * q[1], ceil_div(q[2], rows) * ceil_div(q[3], kTile));
  tape.allocate_bytes(checked_mul(tiles, kTileHeaderBytes + 4 * rows * kTile), Category::scratch);
}

Tensor efficient_attention(Tape& tape, const Operands& given) {
  const auto& [q, k, v, mask] = given;
  const Dims scores = {q.shape[0], q.shape[1], given.length(), k.shape[2]};
  const Tensor bias =
      mask.defined()
          ? expand(tape, cropped_to(tape, with_aligned_rows(tape, mask), mask.shape.back()), scores)
          : mask;
  Tensor y = tape.allocate(by_position({q.shape[0], q.shape[1], given.length(), v.shape[3]}, q.dtype));
  const int64_t kept_rows = tape.grad_enabled && given.need_grad() ? round_up(given.length(), 32) : 0;
  const Tensor log_sums = tape.allocate(packed({given.heads(), kept_rows}, DType::float32));
  constexpr int64_t kWidestInRegisters = 128;
  if (is_half(q.dtype) && v.shape[3] > kWidestInRegisters)
    tape.allocate_bytes(4 * y.elements(), Category::scratch);
  const Tensor output = y.detached();
  launch_fused(tape, given, y);
  tape.record({&y}, {&q, &k, &v, &bias}, {&q, &k, &v, &bias, &output, &log_sums}, efficient_backward);
  return y;
}

// The workspace is that of cuDNN 9.19 to 9.28: the query's gradient in float32, and a sum for each row.
Tensor cudnn_attention(Tape& tape, const Operands& given) {
  const auto& [q, k, v, mask] = given;
  Tensor y =
      tape.allocate(laid_out_like({q.shape[0], q.shape[1], given.length(), v.shape[3]}, q.dtype, {&q}));
  const int64_t kept_rows = tape.grad_enabled && given.need_grad() ? given.length() : 0;
  const Tensor log_sums = tape.allocate(packed({given.heads(), kept_rows}, DType::float32));
  const Tensor output = y.detached();
  launch_fused(tape, given, y);
  tape.record({&y}, {&q, &k, &v}, {&q, &k, &v, &mask, &output, &log_sums}, [](Backward& pass) {
    const Tensor grad = pass.grad().strides.back() == 1 ? Tensor() : pass.tape.packed_scratch(pass.grad());
    for (const size_t i : {0, 1, 2}) pass.results[i] = pass.tape.allocate_like(pass.input(i));
    launch_fused_backward(pass);
    pass.tape.allocate_bytes(4 * (pass.input(0).elements() + pass.saved(5).elements()), Category::scratch);
  });
  return y;
}

bool suits_cudnn(const Tape& tape, const Operands& given) {
  const auto& [q, k, v, mask] = given;
  const int generation = tape.settings.hardware.capability / 10;
  const auto suits = [&](int64_t width) { return width % 8 == 0 && width <= (generation == 9 ? 256 : 128); };
  return tape.behaviours.prefers_cudnn_attention && (generation == 9 || generation == 10) &&
         is_half(q.dtype) && suits(q.shape[3]) && suits(v.shape[3]) && !mask.needs_grad();
}

bool suits_fused_kernels(const Tape& tape, const Operands& given) {
  const auto suits = [&](const Tensor& x) { return x.strides.back() == 1 && x.shape[0] == given.q.shape[0]; };
  return tape.behaviours.fused_attention && given.q.rank() == 4 && given.q.dtype != DType::float64 &&
         suits(given.q) && suits(given.k) && suits(given.v);
}

bool suits_flash(const Tape& tape, const Operands& given) {
  constexpr int64_t kWidestHead = 256;
  const auto& [q, k, v, mask] = given;
  return tape.behaviours.second_flash_attention && is_half(q.dtype) && !mask.defined() &&
         tape.settings.hardware.capability >= 80 && q.shape[3] == v.shape[3] && q.shape[3] <= kWidestHead;
}

// Tensor cores load 16 bytes at a time.
bool suits_efficient(const Tape& tape, const Operands& given) {
  const auto& [q, k, v, mask] = given;
  const int capability = tape.settings.hardware.capability;
  const bool uses_tensor_cores = capability >= 80 || (capability >= 70 && is_half(q.dtype));
  const int64_t alignment = uses_tensor_cores ? 16 / element_bytes(q.dtype) : 1;
  return (q.dtype != DType::bfloat16 || capability >= 80) && q.shape[3] % alignment == 0 &&
         v.shape[3] % alignment == 0 && k.shape[1] == q.shape[1] && v.shape[1] == q.shape[1] &&
         (!mask.defined() || mask.strides.back() == 1);
}

void require_agreement(const Operands& given) {
  const auto& [q, k, v, mask] = given;
  require_rank(q, 2, limits::kRank);
  for (const Tensor* other : {&k, &v}) require_rank(*other, q.rank(), q.rank());
  if (q.shape.back() != k.shape.back() || k.shape[k.rank() - 2] != v.shape[v.rank() - 2]) {
    throw ShapeError(strf("shape mismatch: query {}, key {} and value {} do not agree", format_shape(q.shape),
                          format_shape(k.shape), format_shape(v.shape)));
  }
  if (!mask.defined()) return;
  require_rank(mask, 1, q.rank());
  broadcast(mask.shape, q.shape.range(0, q.rank() - 1).followed_by({k.shape[k.rank() - 2]}));
}

Tensor by_best_kernel(Tape& tape, const Operands& given, bool drops) {
  const auto kernel = !suits_fused_kernels(tape, given) ? nullptr
                      : suits_cudnn(tape, given)        ? cudnn_attention
                      : suits_flash(tape, given)        ? flash_attention
                      : suits_efficient(tape, given)    ? efficient_attention
                                                        : nullptr;
  if (kernel == nullptr) return plain_attention(tape, given, drops);
  return kernel(tape, given);
}

Tensor attention(Call& call) {
  Tape& tape = call.tape;
  Operands given;
  given.mask = autocast_down(tape, call.optional_tensor("mask"));
  given.v = autocast_down(tape, call.tensor("value"));
  given.k = autocast_down(tape, call.tensor("key"));
  given.q = autocast_down(tape, call.tensor("query"));
  require_agreement(given);
  if (given.mask.defined() && !is_float(given.mask.dtype)) given.mask = cast(tape, given.mask, given.q.dtype);
  const bool drops = tape.training && call.value("dropout").number() > 0;
  if (!tape.behaviours.fuses_attention_of_three_axes || given.q.rank() != 3 || given.mask.defined())
    return by_best_kernel(tape, given, drops);
  for (Tensor* x : {&given.q, &given.k, &given.v}) *x = reshape(tape, *x, Dims{1}.followed_by(x->shape));
  const Tensor y = by_best_kernel(tape, given, drops);
  return reshape(tape, y, y.shape.range(1, 4));
}

}  // namespace

void add_attention(Table& table) {
  table.add("attention(query, key, value, mask=none, dropout=0)", attention);
}

}  // namespace plan::ops
