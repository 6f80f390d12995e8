#include "model/reduction_launch.hpp"

#include <bit>
#include <limits>

namespace plan {
namespace {

// One launch indexes its input's bytes with 32 bits, so a larger one is halved along its longest axis.
Dims shape_of_one_launch(const Layout& tensor) {
  Dims shape = tensor.shape;
  const int64_t most_elements = std::numeric_limits<int32_t>::max() / element_bytes(tensor.dtype);
  while (shape.product() > most_elements) {
    const auto extent = [&](int axis) {
      return (shape[axis] - 1) * std::max<int64_t>(tensor.strides[axis], 1);
    };
    int longest = 0;
    for (int axis = 1; axis < shape.size(); ++axis) longest = extent(axis) > extent(longest) ? axis : longest;
    shape[longest] = ceil_div(shape[longest], 2);
  }
  return shape;
}

}  // namespace

ReductionScratch scratch_for_reduction(const Layout& tensor, const Dims& shape, Bytes accumulator_bytes,
                                       const Hardware& card) {
  constexpr int64_t kThreads = 512;
  constexpr int64_t kWarp = 32;
  constexpr int64_t kFewestValues = 16;  // For one thread to add up.
  constexpr int64_t kMostValues = 256;
  if (tensor.elements() < kMostValues) return {};
  const Dims sides = shape_of_one_launch(tensor);
  const auto is_reduced = [&](int axis) {
    const int kept_axis = axis - (tensor.rank() - shape.size());
    return kept_axis < 0 || shape[kept_axis] == 1;
  };
  int64_t outputs = 1;
  int innermost = tensor.rank() - 1;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    if (!is_reduced(axis)) outputs *= sides[axis];
    if (sides[axis] > 1 && (sides[innermost] == 1 || tensor.strides[axis] < tensor.strides[innermost]))
      innermost = axis;
  }
  const int64_t inputs = sides.product() / outputs;
  const bool along_innermost = is_reduced(innermost);
  if (inputs < kMostValues) return {};

  const bool loads_vectors = !along_innermost && tensor.strides[innermost] == 1;
  const int64_t vector = !loads_vectors ? 1 : outputs % 4 == 0 ? 4 : outputs % 2 == 0 ? 2 : 1;
  const int64_t threads = kThreads / vector;
  const auto threads_for = [&](int64_t count) {
    return std::min(threads, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count))));
  };
  const int64_t across = threads_for(along_innermost ? inputs : outputs / vector);
  const int64_t height =
      std::min(threads_for(along_innermost ? outputs : inputs), threads / std::min(across, kWarp));
  const int64_t width = std::min(across, threads / height);

  const int64_t values = ceil_div(inputs, along_innermost ? width * height : height);
  const int64_t columns = along_innermost ? outputs : ceil_div(outputs / vector, width);
  const int64_t resident_blocks = card.multiprocessors * (card.threads_per_multiprocessor / (width * height));
  if (values < kMostValues || columns > resident_blocks) return {};
  const int64_t blocks =
      std::max(std::min(ceil_div(resident_blocks, columns), ceil_div(values, kFewestValues)),
               ceil_div(values, kMostValues));
  if (blocks <= 1) return {};
  return {.partial_bytes = accumulator_bytes * outputs * blocks * (along_innermost ? 1 : width * vector),
          .semaphore_bytes = 4 * columns};
}

}  // namespace plan
