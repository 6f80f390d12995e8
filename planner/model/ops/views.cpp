// Views of a storage, and the joining of several.
#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

Tensor view_of(const Tensor& x, const Dims& shape, const Dims& strides) {
  return {{shape, strides, x.dtype}, x.storage, {}};
}

Dims without_axis(const Dims& dims, int axis) {
  return dims.range(0, axis).followed_by(dims.range(axis + 1, dims.size()));
}

Dims with_axis(const Dims& dims, int axis, int64_t value) {
  return dims.range(0, axis).followed_by({value}).followed_by(dims.range(axis, dims.size()));
}

int inserted_axis(const Layout& x, int64_t index) {
  return packed(Dims::filled(x.rank() + 1, 1), x.dtype).axis(index);
}

Tensor reshape_layer(Call& call) {
  const Tensor& x = call.tensor("x");
  Dims shape = call.value("shape").dims();
  const auto* open = std::find(shape.begin(), shape.end(), -1);
  if (open != shape.end()) {
    int64_t& size = shape[open - shape.begin()];
    size = 1;
    if (shape.product() > 0) size = x.elements() / shape.product();
  }
  if (shape.product() != x.elements() ||
      std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; })) {
    throw ShapeError(strf("shape mismatch: {} cannot be reshaped to [{}]", format_shape(x.shape),
                          join(call.value("shape").dims(), ", ")));
  }
  return as_view_of(x, reshape(call.tape, x, shape));
}

Tensor flatten(Call& call) {
  const Tensor& x = call.tensor("x");
  const int first = x.axis(call.value("start").integer());
  const int last = std::max(first, x.axis(call.value("end").integer())) + 1;
  if (last == first + 1) return x;
  const Dims shape = x.shape.range(0, first)
                         .followed_by({x.shape.range(first, last).product()})
                         .followed_by(x.shape.range(last, x.rank()));
  return as_view_of(x, reshape(call.tape, x, shape));
}

Tensor permute_layer(Call& call) {
  const Tensor& x = call.tensor("x");
  Dims order;
  for (const int64_t index : call.value("order").dims()) {
    if (!has_item(order, x.axis(index))) order.push_back(x.axis(index));
  }
  if (order.size() != x.rank()) {
    throw ShapeError(strf("shape mismatch: the order must name each axis of {} once", format_shape(x.shape)));
  }
  return as_view_of(x, permute(call.tape, x, order));
}

Tensor expand_layer(Call& call) {
  const Tensor& x = call.tensor("x");
  Dims shape = call.value("shape").dims();
  for (int axis = shape.size() - 1, own = x.rank() - 1; axis >= 0; --axis, --own) {
    if (shape[axis] == -1 && own >= 0) shape[axis] = x.shape[own];
    if (shape[axis] < 0) throw ShapeError("a new axis cannot have a negative size");
  }
  return expand(call.tape, x, broadcast(x.shape, shape));
}

Tensor slice(Call& call) {
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  const int64_t size = x.shape[axis];
  const auto position = [&](std::string_view name, int64_t fallback) {
    const int64_t index = call.has(name) ? call.value(name).integer() : fallback;
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const int64_t step = call.integer("step", 1);
  Tensor y = x.detached();
  y.shape[axis] = ceil_div(std::max<int64_t>(position("end", size) - position("start", 0), 0), step);
  if (y.shape[axis] == size && call.has("end"))
    return x;  // Python's indexing skips a crop that takes everything.
  y.strides[axis] = checked_mul(y.strides[axis], step);
  call.tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

Tensor select(Call& call) {
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  const int64_t index = call.value("index").integer();
  if (index >= x.shape[axis] || index < -x.shape[axis]) {
    throw ShapeError(
        strf("shape mismatch: no position {} on axis {} of {}", index, axis, format_shape(x.shape)));
  }
  Tensor y = view_of(x, without_axis(x.shape, axis), without_axis(x.strides, axis));
  call.tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

Tensors split_into(Tape& tape, const Tensor& x, int axis, const std::vector<int64_t>& sizes, bool keep_axis) {
  Tensors parts(sizes.size(), x.detached());
  std::vector<Bytes> part_bytes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    parts[i].shape[axis] = sizes[i];
    if (!keep_axis) parts[i] = view_of(x, without_axis(x.shape, axis), without_axis(x.strides, axis));
    part_bytes.push_back(parts[i].bytes());
  }
  tape.record(writable_pointers_to(parts), {&x}, {}, [part_bytes, keep_axis](Backward& pass) {
    Tensors zeros;
    bool channels_last = keep_axis;
    for (size_t i = 0; i < part_bytes.size(); ++i) {
      if (!pass.grad(i).defined() && keep_axis)
        zeros.push_back(pass.tape.allocate_bytes(part_bytes[i], Category::gradients));
      channels_last = channels_last && pass.grad(i).suggests_channels_last();
    }
    pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype, channels_last));
  });
  return parts;
}

std::vector<int64_t> equal_parts(int64_t total, int64_t size) {
  if (ceil_div(total, size) > limits::kListLength) {
    throw InputError(strf("a split is past the limit of {} parts", format_count(limits::kListLength)));
  }
  std::vector<int64_t> sizes;
  for (int64_t left = total; left > 0; left -= size) sizes.push_back(std::min(left, size));
  return sizes;
}

Tensors split_layer(Call& call) {
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  if (!call.value("sizes").is_list()) {
    return split_into(call.tape, x, axis, equal_parts(x.shape[axis], call.integer("sizes", 1)), true);
  }
  std::vector<int64_t> sizes;
  int64_t total = 0;
  for (const Value& size : call.value("sizes").list()) {
    sizes.push_back(std::max<int64_t>(size.integer(), 0));
    total = checked_add(total, sizes.back());
  }
  if (total != x.shape[axis]) {
    throw ShapeError(strf("shape mismatch: the parts add up to {}, not {}", total, x.shape[axis]));
  }
  return split_into(call.tape, x, axis, sizes, true);
}

Tensor concatenate(Tape& tape, const Tensors& parts, int64_t index) {
  const int axis = parts[0].axis(index);
  Dims shape = parts[0].shape;
  shape[axis] = 0;
  DType dtype = parts[0].dtype;
  bool channels_last = tape.behaviours.channels_last;
  for (const Tensor& part : parts) {
    if (part.rank() != shape.size() || without_axis(part.shape, axis) != without_axis(shape, axis)) {
      throw ShapeError(strf("shape mismatch: {} and {} cannot be joined along axis {}",
                            format_shape(parts[0].shape), format_shape(part.shape), axis));
    }
    shape[axis] = checked_add(shape[axis], part.shape[axis]);
    dtype = promote(dtype, part.dtype);
    channels_last = channels_last && part.suggests_channels_last();
  }
  Tensor y = tape.allocate(packed(shape, dtype, channels_last));
  tape.record({&y}, pointers_to(parts), {}, [](Backward& pass) {
    for (size_t i = 0; i < pass.results.size(); ++i) {
      pass.results[i] = view_of(pass.grad(), pass.input(i).shape, pass.grad().strides);
    }
  });
  return y;
}

Tensors parts_of(const Call& call) {
  Tensors parts = call.tensors("parts");
  if (parts.empty()) throw InputError("there is nothing to join");
  return parts;
}

Tensor stack(Call& call) {
  Tensors parts = parts_of(call);
  const int axis = inserted_axis(parts[0], call.value("axis").integer());
  for (Tensor& part : parts)
    part = reshape(call.tape, part, with_axis(part.shape, std::min(axis, part.rank()), 1));
  return concatenate(call.tape, parts, axis);
}

// Overlapping windows as a view.
Tensor windows(Call& call) {
  const Tensor& x = call.tensor("x");
  const int axis = x.axis(call.value("axis").integer());
  const int64_t size = call.integer("size", 1);
  const int64_t step = call.integer("step", 1);
  if (size > x.shape[axis])
    throw ShapeError(strf("shape mismatch: no window of {} in {}", size, format_shape(x.shape)));
  Tensor y = view_of(x, x.shape.followed_by({size}), x.strides.followed_by({x.strides[axis]}));
  y.shape[axis] = (x.shape[axis] - size) / step + 1;
  y.strides[axis] = checked_mul(x.strides[axis], step);
  call.tape.record({&y}, {&x}, {}, packed_gradient);
  return y;
}

}  // namespace

Tensor reshape(Tape& tape, const Tensor& x, const Dims& shape) {
  if (shape == x.shape) return x;
  const std::optional<Dims> strides = view_strides(x, shape);
  Tensor y = strides ? view_of(x, shape, *strides) : tape.allocate(packed(shape, x.dtype));
  tape.record({&y}, {&x}, {}, [](Backward& pass) {
    pass.results[0] = as_view_of(pass.grad(), reshape(pass.tape, pass.grad(), pass.input(0).shape));
  });
  return y;
}

Tensor as_view_of(const Tensor& x, Tensor y) {
  y.is_whole_view =
      y.storage == x.storage && y.bytes() == y.storage->tape.trace.storages[y.storage->id].bytes;
  return y;
}

Tensor permute(Tape& tape, const Tensor& x, const Dims& order) {
  Tensor y = x.detached();
  Dims inverse = order;
  for (int axis = 0; axis < order.size(); ++axis) {
    y.shape[axis] = x.shape[order[axis]];
    y.strides[axis] = x.strides[order[axis]];
    inverse[order[axis]] = axis;
  }
  tape.record({&y}, {&x}, {}, [inverse](Backward& pass) {
    pass.results[0] = as_view_of(pass.grad(), permute(pass.tape, pass.grad(), inverse));
  });
  return y;
}

Tensor transpose(Tape& tape, const Tensor& x, int a, int b) {
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis == a ? b : axis == b ? a : axis);
  return permute(tape, x, order);
}

Tensor expand(Tape& tape, const Tensor& x, const Dims& shape) {
  if (shape == x.shape) return x;
  Tensor y = view_of(x, shape, Dims::filled(shape.size(), 0));
  for (int own = x.rank() - 1, axis = shape.size() - 1; own >= 0; --own, --axis) {
    if (x.shape[own] == shape[axis]) y.strides[axis] = x.strides[own];
  }
  if (y.bytes() > limits::kTensorBytes)
    throw SizeError("an expanded tensor is past the size limit of 64 TiB");
  tape.record({&y}, {&x}, {}, pass_gradient);
  return y;
}

void add_views(Table& table) {
  table.add("reshape(x, shape)", reshape_layer);
  table.add("flatten(x, start=1, end=-1)", flatten);
  table.add("unsqueeze(x, axis)", [](Call& call) {
    const Tensor& x = call.tensor("x");
    return as_view_of(
        x, reshape(call.tape, x, with_axis(x.shape, inserted_axis(x, call.value("axis").integer()), 1)));
  });
  table.add("permute(x, order)", permute_layer);
  table.add("transpose(x, a, b)", [](Call& call) {
    const Tensor& x = call.tensor("x");
    return as_view_of(
        x, transpose(call.tape, x, x.axis(call.value("a").integer()), x.axis(call.value("b").integer())));
  });
  table.add("expand(x, shape)", expand_layer);
  table.add("slice(x, axis, start=none, end=none, step=1)", slice);
  table.add("select(x, axis, index)", select);
  table.add("windows(x, axis, size, step)", windows);
  table.add_list("split(x, sizes, axis=1)", split_layer);
  table.add_list("unbind(x, axis=0)", [](Call& call) {
    const Tensor& x = call.tensor("x");
    const int axis = x.axis(call.value("axis").integer());
    return split_into(call.tape, x, axis, equal_parts(x.shape[axis], 1), false);
  });
  table.add("concat(parts, axis=1)",
            [](Call& call) { return concatenate(call.tape, parts_of(call), call.value("axis").integer()); });
  table.add("stack(parts, axis=0)", stack);
  table.add("detach(x)", [](Call& call) { return call.tensor("x").detached(); });
}

}  // namespace plan::ops
