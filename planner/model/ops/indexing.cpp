// Reading and writing by position.
#include <cmath>

#include "model/ops/common.hpp"

namespace plan::ops {
namespace {

constexpr Bytes kPositionBytes = 8;

Tensor positions(Tape& tape, int64_t count) {
  return tape.allocate_bytes(checked_mul(count, kPositionBytes), Category::scratch);
}

// CUDA adds gradients into place by sorting flat positions (Indexing.cu). Making them takes the coordinates
// and three lists; sorting takes the flat list, a range, both results and the sort's two spare buffers.
void sorting_scratch(Tape& tape, int64_t count, int coordinate_lists) {
  Tensor flat;
  {
    const Tensor coordinates = positions(tape, checked_mul(count, coordinate_lists));
    flat = positions(tape, count);
    const Tensor wrapped = positions(tape, count);
    const Tensor strided = positions(tape, count);
  }
  const Tensors sorted = {positions(tape, count), positions(tape, count), positions(tape, count),
                          positions(tape, checked_mul(count, 2))};
}

// x[mask]. How many elements pass depends on the data, so the description gives the share.
Tensor masked(Call& call) {
  Tape& tape = call.tape;
  const Tensor& x = call.tensor("x");
  const Tensor& mask = call.tensor("mask");
  if (mask.rank() > x.rank() || mask.shape != x.shape.range(0, mask.rank())) {
    throw ShapeError(strf("shape mismatch: a mask of {} cannot select from {}", format_shape(mask.shape),
                          format_shape(x.shape)));
  }
  const double share = std::clamp(call.value("share").number(), 0.0, 1.0);
  const auto count = static_cast<int64_t>(std::ceil(static_cast<double>(mask.elements()) * share));
  const Tensor coordinates = positions(tape, checked_mul(count, mask.rank()));
  const Tensor kept =
      tape.behaviours.indexing_keeps_positions ? tape.allocate(packed({count}, DType::int64)) : mask;
  Tensor y = tape.allocate(packed(Dims{count}.followed_by(x.shape.range(mask.rank(), x.rank())), x.dtype));
  const int lists = tape.behaviours.indexing_keeps_positions ? 0 : mask.rank();
  tape.record({&y}, {&x}, {&kept}, [count, lists](Backward& pass) {
    pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype));
    sorting_scratch(pass.tape, count, lists);
  });
  return y;
}

// x[i, j], index_select and embedding: `shape` is the result's.
Tensor lookup(Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensors indices = call.tensors("indices");
  Tensor y = call.tape.allocate(packed(call.value("shape").dims(), x.dtype));
  const int64_t count = indices.empty() ? 0 : indices[0].elements();
  call.tape.record({&y}, {&x}, pointers_to(indices), [count](Backward& pass) {
    pass.results[0] = pass.tape.allocate(packed(pass.input(0).shape, pass.input(0).dtype));
    sorting_scratch(pass.tape, count, 0);
  });
  return y;
}

Tensor gather(Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& index = call.tensor("index");
  require_rank(index, x.rank(), x.rank());
  Tensor y = call.tape.allocate(packed(index.shape, x.dtype));
  call.tape.record({&y}, {&x}, {&x, &index}, packed_gradient);
  return y;
}

// x[...] = source, scatter, and in-place changes to a view of x.
Tensor assign(Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor source = call.value("source").is_tensor() ? call.tensor("source") : Tensor();
  Tensors kept = call.tensors("indices");
  if (call.flag("keeps_source") && source.needs_grad()) kept.push_back(source);
  // Where the source is a part of x that was changed in place, that change's backward runs on a copy of its
  // share.
  const bool is_part = source.defined() && source.storage == x.storage;
  const bool scatters = call.flag("scatters");
  Tensor y = call.flag("inplace") ? x.detached()
             : scatters           ? call.tape.allocate(packed(x.shape, x.dtype))
                                  : call.tape.allocate_like(x);
  if (call.flag("inplace"))
    call.tape.sweep({&source}, {source.defined() ? &source : &y}, Kernel::Kind::strided);
  const bool packs = scatters && !call.flag("keeps_source");
  const bool is_indexed = !kept.empty();
  const bool adds = call.flag("adds");
  call.tape.record(
      {&y}, {&x, &source}, pointers_to(kept), [adds, scatters, packs, is_indexed, is_part](Backward& pass) {
        const Layout& like = is_indexed ? pass.grad() : pass.input(0);
        if (pass.needs(0) || is_part)
          pass.results[0] =
              adds ? pass.grad() : pass.tape.allocate_like(packs ? packed(like.shape, like.dtype) : like);
        if (!pass.needs(1)) return;
        const Tensors share = temporaries(pass.tape, pass.input(1), is_part ? 1 : 0);
        const Layout& part = pass.input(1);
        pass.results[1] = pass.tape.allocate_like(scatters ? packed(part.shape, part.dtype) : part);
      });
  return y;
}

}  // namespace

void add_indexing(Table& table) {
  table.add("masked(x, mask, share=1)", masked);
  table.add("lookup(x, indices, shape)", lookup);
  table.add("gather(x, index)", gather);
  table.add(
      "assign(x, source=none, indices=[], inplace=true, adds=false, scatters=false, keeps_source=false)",
      assign);
}

}  // namespace plan::ops
