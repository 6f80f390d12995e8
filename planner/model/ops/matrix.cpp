// Matrix products.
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
  // Each gradient takes the same multiplications, and has matrices of the same three sizes.
  const Kernel kernel =
      product_kernel({a.rank() == 3 ? a.shape[0] : 1, a.shape[a.rank() - 2], a.shape.back(), b.shape.back()},
                     a.dtype, tape.settings.tf32_products);
  tape.launch(kernel, {&y});
  // Gradients are worked out in the alphabetical order of PyTorch's names for the operands.
  const size_t first = bias.defined() ? 0 : 1;
  tape.record({&y}, {&a, &b, &bias}, {kept_for(b, a), kept_for(a, b)}, [first, kernel](Backward& pass) {
    for (const size_t side : {first, 1 - first}) {
      if (!pass.needs(side)) continue;
      const Layout& operand = pass.input(side);
      Layout layout = packed(operand.shape, pass.grad().dtype);
      if (operand.rank() == 2 && is_column_major(operand)) layout.strides = {1, operand.shape[0]};
      pass.results[side] = pass.tape.allocate(layout);
      const Tensor grad = readable_by_blas(pass.tape, pass.grad());
      pass.tape.use_blas(false);
      pass.tape.launch(kernel, {&pass.results[side]});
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

// Whether the rows can be seen as one matrix without a copy.
bool has_even_rows(const Layout& x) {
  for (int axis = 0; axis + 2 < x.rank(); ++axis) {
    if (x.strides[axis] != x.strides[axis + 1] * x.shape[axis + 1]) return false;
  }
  return true;
}

Tensor dot(Tape& tape, const Tensor& a, const Tensor& b) {
  Tensor y = tape.allocate(packed({}, a.dtype));
  limit_elements(tape, a);
  tape.use_blas(false);
  tape.launch(product_kernel({1, 1, a.elements(), 1}, a.dtype, false), {&y});
  tape.record({&y}, {&a, &b}, {kept_for(b, a), kept_for(a, b)}, fresh_gradients);
  return y;
}

Tensor batched_product(Tape& tape, const Tensor& a, const Tensor& b) {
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

// PyTorch folds the batch into the rows when that copies nothing, or spares a gradient for each of the batch
// (LinearAlgebra.cpp). A view of a weight counts as `b_is_trained` even without gradients.
Tensor matmul(Tape& tape, const Tensor& a, const Tensor& b, bool b_is_trained) {
  require_rank(a, 1, limits::kRank);
  require_rank(b, 1, limits::kRank);
  if (a.shape.back() != b.shape[std::max(b.rank() - 2, 0)]) {
    throw ShapeError(
        strf("shape mismatch: {} cannot be multiplied by {}", format_shape(a.shape), format_shape(b.shape)));
  }
  if (a.rank() == 1 && b.rank() == 1) return dot(tape, a, b);
  if (b.rank() == 1) {
    const Tensor column = reshape(tape, b, {b.shape[0], 1});
    return reshape(tape, matmul(tape, a, column, b_is_trained), a.shape.range(0, a.rank() - 1));
  }
  if (b.rank() == 2 && (b_is_trained || has_even_rows(a))) return folded_product(tape, a, b, {});
  if (a.rank() > 2 || (a.rank() == 2 && !a.needs_grad())) return batched_product(tape, a, b);
  const Tensor turned = transpose(tape, b, b.rank() - 2, b.rank() - 1);
  const Dims leading = turned.shape.range(0, b.rank() - 1);
  const Tensor rows = reshape(tape, turned, {leading.product(), turned.shape.back()});
  const Tensor y =
      product(tape, rows, a.rank() == 1 ? reshape(tape, a, {a.shape[0], 1}) : transpose(tape, a, 0, 1), {});
  if (a.rank() == 1) return reshape(tape, y, leading);
  const Tensor unfolded = reshape(tape, y, leading.followed_by({y.shape[1]}));
  return contiguous(tape, transpose(tape, unfolded, b.rank() - 2, b.rank() - 1));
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
  const Tensor matrix = transpose(tape, weight, 0, 1);
  if (bias.defined() && (x.rank() <= 2 || x.is_packed())) {
    Tensor y = folded_product(tape, x, matrix, bias);
    y.is_whole_view = x.rank() > 2;
    return y;
  }
  const Tensor y = matmul(tape, x, matrix, weight.needs_grad());
  return bias.defined() ? added(tape, y, bias, true) : y;
}

}  // namespace

Tensor matmul(Tape& tape, const Tensor& a, const Tensor& b) { return matmul(tape, a, b, b.needs_grad()); }

void add_matrix(Table& table) {
  table.add("linear(x, features=none, bias=true, weight=true)", linear);
  table.add("matmul(a, b)", [](Call& call) {
    const Tensor a = autocast_down(call.tape, call.tensor("a"));
    return matmul(call.tape, a, autocast_down(call.tape, call.tensor("b")));
  });
}

}  // namespace plan::ops
