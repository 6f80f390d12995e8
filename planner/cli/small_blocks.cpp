// A search makes and drops millions of small objects, and the C library's allocator spends a quarter of the
// run on them. This keeps freed ones on a list for their size instead. It is linked into the binary only,
// whose own code has one thread; the sanitizers keep their own allocator.
#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

constexpr size_t kStepBytes = 32;
constexpr size_t kSizes = 48;

struct alignas(std::max_align_t) Header {
  size_t steps;
  Header* next;
};

std::array<Header*, kSizes> spare_blocks{};

}  // namespace

void* operator new(size_t bytes) {
  const size_t steps = bytes / kStepBytes + 1;
  Header* block = steps < kSizes ? spare_blocks[steps] : nullptr;
  if (block != nullptr) {
    spare_blocks[steps] = block->next;
    return block + 1;
  }
  block = static_cast<Header*>(std::malloc(sizeof(Header) + steps * kStepBytes));
  if (block == nullptr) throw std::bad_alloc();
  block->steps = steps;
  return block + 1;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  Header* block = static_cast<Header*>(memory) - 1;
  if (block->steps >= kSizes) return std::free(block);
  block->next = spare_blocks[block->steps];
  spare_blocks[block->steps] = block;
}

void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
