#include "os/heap.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

namespace plan {

void prepare_heap() {
  constexpr int kHugePageBytes = 2 << 20;
  constexpr int kPartBytes = 24 << 20;
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);  // The most that glibc takes. Smaller blocks come from the heap.
  ::mallopt(M_TRIM_THRESHOLD, 4 * kPartBytes);
  // The advice outlasts the blocks, and no page is used until it is touched.
  std::array<void*, 3> parts{};
  for (void*& part : parts) {
    part = std::aligned_alloc(kHugePageBytes, kPartBytes);
    if (part != nullptr) ::madvise(part, kPartBytes, MADV_HUGEPAGE);
  }
  for (void* part : parts) std::free(part);
}

}  // namespace plan
