// Matrix products and attention.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

bool is_column_major(const Layout& m) { return m.strides[m.rank() - 2] == 1 && m.strides.back() != 1; }

// cuBLAS reads rows or columns; anything else is copied for the call.
Tensor readable_by_blas(Tape& tape, const Tensor& m) {
  const bool by_rows = m.strides.back() == 1 && m.strides[m.rank() - 2] >= m.shape.back();
  return by_rows || is_column_major(m) ? Tensor() : tape.packed_scratch(m);
}

// Two matrices, or two equally long batches of them, and perhaps a bias for the columns.
Tensor product(Tape& tape, const Tensor& a, const Tensor& b, const Tensor& bias) {
  Dims shape = a.shape;
  shape.back() = b.shape.back();
  Tensor y = tape.allocate(packed(shape, a.dtype));
  const Tensor left = readable_by_blas(tape, a);
  const Tensor right = readable_by_blas(tape, b);
  tape.use_blas(bias.defined());
  tape.record({&y}, {&a, &b, &bias}, {kept_for(b, a), kept_for(a, b)}, [](Backward& pass) {
    for (const size_t side : {0, 1}) {
      if (!pass.needs(side)) continue;
      const Layout& operand = pass.input(side);
      Layout layout = packed(operand.shape, pass.grad().dtype);
      if (operand.rank() == 2 && is_column_major(operand)) layout.strides = {1, operand.shape[0]};
      pass.results[side] = pass.tape.allocate(layout);
      const Tensor grad = readable_by_blas(pass.tape, pass.grad());
      pass.tape.use_blas(false);
    }
    pass.results[2] = pass.grad();
  });
  return y;
}

// Rows of any rank times one matrix.
Tensor folded_product(Tape& tape, const Tensor& x, const Tensor& matrix, const Tensor& bias) {
  const Dims rows = x.shape.range(0, x.rank() - 1);
  const Tensor y = product(tape, reshape(tape, x, {rows.product(), x.shape.back()}), matrix, bias);
  return reshape(tape, y, rows.followed_by({matrix.shape[1]}));
}

Tensor matmul(Tape& tape, const Tensor& a, const Tensor& b) {
  require_rank(a, 1, limits::kRank);
  require_rank(b, 1, limits::kRank);
  if (a.shape.back() != b.shape[std::max(b.rank() - 2, 0)]) {
    throw ShapeError(
        strf("shape mismatch: {} cannot be multiplied by {}", format_shape(a.shape), format_shape(b.shape)));
  }
  if (b.rank() == 1) {
    return reshape(tape, matmul(tape, a, reshape(tape, b, {b.shape[0], 1})), a.shape.range(0, a.rank() - 1));
  }
  if (b.rank() == 2) return folded_product(tape, a, b, {});
  if (a.rank() == 1 || (a.rank() == 2 && a.needs_grad())) {
    const Tensor y =
        folded_product(tape, transpose(tape, b, b.rank() - 2, b.rank() - 1),
                       a.rank() == 1 ? reshape(tape, a, {a.shape[0], 1}) : transpose(tape, a, 0, 1), {});
    if (a.rank() == 1) return reshape(tape, y, y.shape.range(0, y.rank() - 1));
    return contiguous(tape, transpose(tape, y, y.rank() - 2, y.rank() - 1));
  }
  const Dims batch = broadcast(a.shape.range(0, a.rank() - 2), b.shape.range(0, b.rank() - 2));
  const auto batched = [&](const Tensor& m) {
    const Dims matrix = m.shape.range(m.rank() - 2, m.rank());
    return reshape(tape, expand(tape, m, batch.followed_by(matrix)),
                   Dims{batch.product()}.followed_by(matrix));
  };
  const Tensor left = batched(a);
  const Tensor y = product(tape, left, batched(b), {});
  return reshape(tape, y, batch.followed_by(y.shape.range(1, 3)));
}

Tensor linear(Call& call) {
  Tape& tape = call.tape;
  require_rank(call.tensor("x"), 1, limits::kRank);
  const bool given = call.value("weight").is_tensor();
  if (given) require_rank(call.tensor("weight"), 2, 2);
  if (!given && !call.flag("weight")) throw InputError("a linear layer cannot do without its weight");
  const int64_t features = given ? call.tensor("weight").shape[0] : call.integer("features", 1);
  const Tensor own_weight = call.weight("weight", {features, call.tensor("x").shape.back()});
  const Tensor bias = autocast_down(tape, call.weight("bias", {features}));
  const Tensor weight = autocast_down(tape, own_weight);
  const Tensor x = cast(tape, autocast_down(tape, call.tensor("x")), weight.dtype);
  return folded_product(tape, x, transpose(tape, weight, 0, 1), bias);
}

Tensor plain_attention(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask,
                       bool drops) {
  const Tensor scaled_q = scaled(tape, q);
  Tensor scores = matmul(tape, scaled_q, scaled(tape, transpose(tape, k, k.rank() - 2, k.rank() - 1)));
  if (mask.defined()) scores = added(tape, scores, mask, true);
  scores = softmax(tape, scores, scores.dtype, false);
  return matmul(tape, drops ? dropout(tape, scores) : scores, v);
}

// The fused kernels write batch x length x heads x width and hand back a transposed view.
Tensor allocate_by_position(Tape& tape, const Dims& shape, DType dtype) {
  Layout layout = packed({shape[0], shape[2], shape[1], shape[3]}, dtype);
  layout.shape = shape;
  std::swap(layout.strides[1], layout.strides[2]);
  return tape.allocate(layout);
}

// Flash and memory-efficient attention; sizes from PyTorch's attention.cu and flash_api.cpp.
Tensor fused_attention(Tape& tape, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask) {
  constexpr int64_t kWidestFlashHead = 256;
  const bool flash = is_half(q.dtype) && !mask.defined() && tape.settings.hardware.capability >= 80 &&
                     q.shape[3] == v.shape[3] && q.shape[3] <= kWidestFlashHead;
  const int64_t heads = q.shape[0] * q.shape[1];
  const int64_t length = q.shape[2];
  Tensor bias = mask;
  constexpr int64_t kMaskAlignment = 8;
  if (mask.defined() && (!is_float(mask.dtype) || mask.shape.back() % kMaskAlignment != 0)) {
    Dims padded = mask.shape;
    padded.back() = round_up(padded.back(), kMaskAlignment);
    bias = tape.allocate(packed(padded, q.dtype));
    bias.shape = mask.shape;
    tape.record({&bias}, {&mask}, {}, fresh_gradients);
  }
  Tensor y = allocate_by_position(tape, {q.shape[0], q.shape[1], length, v.shape[3]}, q.dtype);
  const Tensor log_sums =
      tape.allocate(packed({heads, flash ? length : round_up(length, 32)}, DType::float32));
  const Bytes row_sums = checked_mul(4 * heads, round_up(length, 128));
  const Bytes scratch =
      flash ? checked_mul(row_sums, 1 + round_up(q.shape[3], 32)) : row_sums + 4 * q.elements();
  const Tensor output = y.detached();
  tape.record({&y}, {&q, &k, &v, &bias}, {&q, &k, &v, &bias, &output, &log_sums}, [scratch](Backward& pass) {
    for (const size_t i : {0, 1, 2})
      pass.results[i] = allocate_by_position(pass.tape, pass.input(i).shape, pass.grad().dtype);
    if (pass.needs(3)) {
      Dims scores = pass.input(0).shape;
      scores.back() = round_up(pass.input(1).shape[2], 16);
      pass.results[3] = pass.tape.allocate(packed(scores, pass.grad().dtype));
      pass.results[3].shape.back() = pass.input(1).shape[2];
    }
    pass.tape.allocate_bytes(scratch, Category::scratch);
  });
  return y;
}

Tensor attention(Call& call) {
  Tape& tape = call.tape;
  const Tensor q = autocast_down(tape, call.tensor("query"));
  const Tensor k = autocast_down(tape, call.tensor("key"));
  const Tensor v = autocast_down(tape, call.tensor("value"));
  const Tensor mask = autocast_down(tape, call.optional_tensor("mask"));
  require_rank(q, 2, limits::kRank);
  for (const Tensor* other : {&k, &v}) require_rank(*other, q.rank(), q.rank());
  if (q.shape.back() != k.shape.back() || k.shape[k.rank() - 2] != v.shape[v.rank() - 2]) {
    throw ShapeError(strf("shape mismatch: query {}, key {} and value {} do not agree", format_shape(q.shape),
                          format_shape(k.shape), format_shape(v.shape)));
  }
  if (mask.defined()) {
    require_rank(mask, 1, q.rank());
    broadcast(mask.shape, q.shape.range(0, q.rank() - 1).followed_by({k.shape[k.rank() - 2]}));
  }
  // PyTorch's sdp_utils.cpp: four axes, equal batch and heads, packed rows, and widths in whole 16-byte
  // loads.
  const auto suits_kernel = [&](const Tensor& t) {
    return t.strides.back() == 1 && t.shape.back() * element_bytes(t.dtype) % 16 == 0 &&
           t.shape.range(0, 2) == q.shape.range(0, 2);
  };
  if (tape.behaviours.fused_attention && q.rank() == 4 && suits_kernel(q) && suits_kernel(k) &&
      suits_kernel(v) && (!mask.defined() || mask.strides.back() == 1)) {
    return fused_attention(tape, q, k, v, mask);
  }
  return plain_attention(tape, q, k, v, mask, tape.training && call.value("dropout").number() > 0);
}

}  // namespace

void add_matrix(Table& table) {
  table.add("linear(x, features=none, bias=true, weight=true)", linear);
  table.add("matmul(a, b)", [](Call& call) {
    const Tensor a = autocast_down(call.tape, call.tensor("a"));
    return matmul(call.tape, a, autocast_down(call.tape, call.tensor("b")));
  });
  table.add("attention(query, key, value, mask=none, dropout=0)", attention);
}

}  // namespace plan::ops
