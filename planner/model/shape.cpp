#include "model/shape.hpp"

namespace plan {
namespace {

// Axes from the fastest-moving to the slowest.
Dims packing_order(int rank, bool channels_last) {
  const bool channels_first_in_order = channels_last && (rank == 4 || rank == 5);
  Dims order;
  if (channels_first_in_order) order.push_back(1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (!channels_first_in_order || axis != 1) order.push_back(axis);
  }
  return order;
}

Layout packed_in_order(const Dims& shape, DType dtype, const Dims& order) {
  Layout layout{shape, shape, dtype};
  int64_t stride = 1;
  for (const int64_t axis : order) {
    layout.strides[axis] = stride;
    stride = checked_mul(stride, std::max<int64_t>(shape[axis], 1));
  }
  return layout;
}

// Positive when axis `a` should move more slowly than `b`; 0 when no operand tells.
int compare_axes(const Dims& shape, int64_t a, int64_t b, std::initializer_list<const Layout*> operands) {
  for (const Layout* operand : operands) {
    const int missing = shape.size() - operand->rank();
    const auto stride = [&](int64_t axis) -> int64_t {
      if (axis < missing || operand->shape[axis - missing] != shape[axis]) return 0;
      return operand->strides[axis - missing];
    };
    if (stride(a) == 0 || stride(b) == 0) continue;
    if (stride(a) != stride(b)) return stride(a) < stride(b) ? -1 : 1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

}  // namespace

Bytes element_bytes(DType dtype) {
  constexpr std::array<Bytes, 10> kBytes = {4, 2, 2, 8, 8, 4, 2, 1, 1, 1};
  return kBytes[static_cast<size_t>(dtype)];
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_half(a) && is_half(b)) return DType::float32;
  return element_bytes(a) > element_bytes(b) || b == DType::boolean ? a : b;
}

Dims::Dims(std::initializer_list<int64_t> values) {
  for (const int64_t value : values) push_back(value);
}

Dims Dims::filled(int count, int64_t value) {
  Dims dims;
  for (int i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

void Dims::refuse_another_axis() {
  throw InputError(strf("a tensor is past the limit of {} dimensions", limits::kRank));
}

Dims Dims::range(int first, int last) const {
  Dims part;
  for (int at = first; at < last; ++at) part.push_back(values_[at]);
  return part;
}

Dims Dims::followed_by(const Dims& rest) const {
  Dims whole = *this;
  for (const int64_t value : rest) whole.push_back(value);
  return whole;
}

int64_t Dims::product() const {
  int64_t product = 1;
  for (const int64_t value : *this) product = checked_mul(product, value);
  return product;
}

std::string format_shape(const Dims& shape) { return shape.empty() ? "a scalar" : join(shape, "x"); }

Dims broadcast(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = shape[axis + shape.size() - shorter.size()];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) {
      throw ShapeError(
          strf("shape mismatch: {} and {} cannot be combined", format_shape(a), format_shape(b)));
    }
  }
  return shape;
}

int Layout::axis(int64_t index) const {
  if (index < -rank() || index >= rank()) {
    throw ShapeError(strf("there is no axis {} in {}", index, format_shape(shape)));
  }
  return static_cast<int>(index < 0 ? index + rank() : index);
}

bool Layout::is_packed(bool channels_last) const {
  int64_t stride = 1;
  for (const int64_t axis : packing_order(rank(), channels_last)) {
    if (shape[axis] == 0) return true;
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

bool Layout::is_dense() const {
  if (is_packed()) return true;
  const Layout dense = laid_out_like(shape, dtype, {this});
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense.strides[axis]) return false;
  }
  return true;
}

bool Layout::suggests_channels_last() const {
  if ((rank() != 4 && rank() != 5) || strides[1] == 0) return false;
  int64_t least = 0;
  for (const int64_t axis : packing_order(rank(), true)) {
    // N x 1 x 1 x 1 reads both ways, and counts as channels first.
    if (shape[axis] == 0 || strides[axis] < least || (axis == 0 && least == strides[1])) return false;
    least = checked_mul(strides[axis], shape[axis]);
  }
  return true;
}

Layout packed(const Dims& shape, DType dtype, bool channels_last) {
  return packed_in_order(shape, dtype, packing_order(shape.size(), channels_last));
}

Layout laid_out_like(const Dims& shape, DType dtype, std::initializer_list<const Layout*> operands) {
  Dims order = packing_order(shape.size(), false);
  for (int next = 1; next < order.size(); ++next) {
    for (int moving = next, earlier = next - 1; earlier >= 0; --earlier) {
      const int comparison = compare_axes(shape, order[earlier], order[moving], operands);
      if (comparison < 0) break;
      if (comparison > 0) {
        std::swap(order[earlier], order[moving]);
        moving = earlier;
      }
    }
  }
  return packed_in_order(shape, dtype, order);
}

std::optional<Dims> view_strides(const Layout& from, const Dims& shape) {
  if (from.rank() == 0 || from.elements() == 0) return packed(shape, from.dtype).strides;
  // Each run of old axes that lies evenly in memory must be covered by whole new axes.
  Dims strides = shape;
  int next = shape.size() - 1;
  int64_t run_stride = from.strides.back();
  int64_t run_elements = 1;
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    run_elements *= from.shape[axis];
    if (axis > 0 &&
        (from.shape[axis - 1] == 1 || from.strides[axis - 1] == checked_mul(run_elements, run_stride))) {
      continue;
    }
    int64_t covered = 1;
    for (; next >= 0 && (covered < run_elements || shape[next] == 1); --next) {
      strides[next] = checked_mul(covered, run_stride);
      covered *= shape[next];
    }
    if (covered != run_elements) return std::nullopt;
    if (axis > 0) run_stride = from.strides[axis - 1];
    run_elements = 1;
  }
  return next < 0 ? std::optional(strides) : std::nullopt;
}

}  // namespace plan
