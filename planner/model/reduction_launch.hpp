#pragma once

#include "model/behaviours.hpp"
#include "model/shape.hpp"

namespace plan {

struct ReductionScratch {
  Bytes partial_bytes = 0;
  Bytes semaphore_bytes = 0;
};

// When one output is reduced by several thread blocks, they meet in global memory. The launch shape, and so
// the size of that buffer, follows PyTorch's Reduce.cuh. `shape` is the result's, and broadcasts to `tensor`.
ReductionScratch scratch_for_reduction(const Layout& tensor, const Dims& shape, Bytes accumulator_bytes,
                                       const Hardware& card);

}  // namespace plan
