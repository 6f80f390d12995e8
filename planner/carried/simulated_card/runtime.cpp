// The CUDA runtime.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

#include "carried/simulated_card/cards.hpp"

namespace plan::simulated {
namespace {

thread_local int last_error = kSuccess;

int failure(int error) { return last_error = error; }

const Card& current_card() { return visible_cards()[current_device()]; }

int describe(Handle properties, int device, bool for_cuda13) {
  if (!is_device(device)) return failure(kInvalidDevice);
  const Card& card = visible_cards()[device];
  std::memset(properties, 0, for_cuda13 ? kPropertiesBytesInCuda13 : kPropertiesBytesInCuda12);
  card.name.copy(static_cast<char*>(properties), kDeviceNameBytes - 1);
  put(properties, kUuidAt, card.uuid());
#define PLAN_PUT_PROPERTY(field, Type, in_cuda12, in_cuda13, value) \
  put(properties, std::array{in_cuda12, in_cuda13}[for_cuda13 ? 1 : 0], static_cast<Type>(value));
  PLAN_DEVICE_PROPERTIES(PLAN_PUT_PROPERTY)
  return kSuccess;
}

class PinnedMemory {
 public:
  void* allocate(size_t bytes) {
    constexpr size_t kAlignmentBytes = 4096;
    void* block = nullptr;
    if (::posix_memalign(&block, kAlignmentBytes, bytes) != 0) return nullptr;
    const std::lock_guard held(lock_);
    ends_[block] = static_cast<char*>(block) + bytes;
    return block;
  }
  void release(void* block) {
    const std::lock_guard held(lock_);
    ends_.erase(block);
    std::free(block);
  }
  bool holds(const void* pointer) {
    const std::lock_guard held(lock_);
    const auto after = ends_.upper_bound(pointer);
    return after != ends_.begin() && pointer < std::prev(after)->second;
  }

 private:
  std::mutex lock_;
  std::map<const void*, const void*> ends_;
};

PinnedMemory& pinned() {
  static auto* const kept = new PinnedMemory;
  return *kept;
}

struct Dimensions {
  unsigned x, y, z;
};
struct LaunchConfiguration {
  Dimensions grid;
  Dimensions block;
  size_t shared_bytes;
  Handle stream;
};
thread_local LaunchConfiguration next_launch;

}  // namespace

int cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(visible_cards().size());
  return *count > 0 ? kSuccess : failure(kNoDevice);
}

int cudaGetDevice(int* device) {
  *device = current_device();
  return is_device(*device) ? kSuccess : failure(kNoDevice);
}

int cudaSetDevice(int device) {
  if (!is_device(device)) return failure(kInvalidDevice);
  current_device() = device;
  return kSuccess;
}

int cudaDriverGetVersion(int* version) { return cuDriverGetVersion(version); }
int cudaGetLastError() { return std::exchange(last_error, kSuccess); }
int cudaPeekAtLastError() { return last_error; }

// CUDA 12's header sends this call to the name with _v2, and CUDA 13 has taken the plain name back.
PLAN_EXPORTED int cudaGetDeviceProperties_v2(Handle properties, int device) {
  return describe(properties, device, false);
}
int cudaGetDeviceProperties(Handle properties, int device) { return describe(properties, device, true); }

int cudaDeviceGetAttribute(int* value, int which, int device) {
  return cuDeviceGetAttribute(value, which, device);
}

int cudaDeviceGetPCIBusId(char* text, int room, int device) {
  if (!is_device(device)) return failure(kInvalidDevice);
  std::snprintf(text, room, "0000:%02x:00.0", visible_cards()[device].number);
  return kSuccess;
}

int cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
  *can = 0;
  return kSuccess;
}

int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return kSuccess;
}

int cudaFuncGetAttributes(Handle attributes, const void* /*kernel*/) {
  const Card& card = current_card();
  const auto capability = static_cast<int>(card.stated("deviceVer") / 10);
  std::memset(attributes, 0, kFunctionAttributesBytes);
  put(attributes, kFunctionThreadsAt, card.attribute(kThreadsPerBlock));
  put(attributes, kFunctionRegistersAt, kKernelRegisters);
  put(attributes, kFunctionPtxAt, capability);
  put(attributes, kFunctionBinaryAt, capability);
  put(attributes, kFunctionSharedAt, card.attribute(abi::kSharedPerBlock));
  return kSuccess;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*kernel*/, int threads,
                                                  size_t /*shared_bytes*/) {
  const Card& card = current_card();
  *blocks = std::clamp(card.attribute(abi::kThreadsPerMultiprocessor) / std::max(threads, 1), 1,
                       static_cast<int>(card.stated("maxCtasPerSM")));
  return kSuccess;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads,
                                                           size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

int cudaMemGetInfo(size_t* free, size_t* total) { return cuMemGetInfo_v2(free, total); }

int cudaMalloc(void** pointer, size_t bytes) {
  if (!is_device(current_device())) return failure(kNoDevice);
  *pointer = std::bit_cast<void*>(bytes == 0 ? 0 : take_memory(current_device(), bytes));
  return *pointer != nullptr || bytes == 0 ? kSuccess : failure(kNoMemory);
}

int cudaFree(void* pointer) { return cuMemRelease(reinterpret_cast<DevicePointer>(pointer)); }

int cudaMallocHost(void** pointer, size_t bytes) {
  *pointer = pinned().allocate(bytes);
  return *pointer != nullptr ? kSuccess : failure(kNoMemory);
}

int cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) { return cudaMallocHost(pointer, bytes); }

int cudaFreeHost(void* pointer) {
  pinned().release(pointer);
  return kSuccess;
}

int cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned /*flags*/) {
  *on_device = on_host;
  return kSuccess;
}

// A card keeps nothing, and reads as zeros. The hook supplies the values that a program looks at.
int cudaMemcpy(void* to, const void* from, size_t bytes, int /*direction*/) {
  if (is_on_card(to) || bytes == 0) return kSuccess;
  is_on_card(from) ? std::memset(to, 0, bytes) : std::memmove(to, from, bytes);
  return kSuccess;
}

int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction, Handle /*stream*/) {
  return cudaMemcpy(to, from, bytes, direction);
}

int cudaPointerGetAttributes(Handle attributes, const void* pointer) {
  const int type = is_on_card(pointer) ? kDeviceMemory : pinned().holds(pointer) ? kHostMemory : 0;
  put(attributes, 0, type);
  put(attributes, kPointerDeviceAt, current_device());
  put(attributes, kPointerOnDeviceAt, type != 0 ? pointer : nullptr);
  put(attributes, kPointerOnHostAt, type != kDeviceMemory ? pointer : nullptr);
  return kSuccess;
}

int cudaStreamCreate(Handle* stream) { return new_handle(stream); }
int cudaStreamCreateWithFlags(Handle* stream, unsigned /*flags*/) { return new_handle(stream); }
int cudaStreamCreateWithPriority(Handle* stream, unsigned /*flags*/, int /*priority*/) {
  return new_handle(stream);
}

int cudaStreamGetPriority(Handle /*stream*/, int* priority) {
  *priority = 0;
  return kSuccess;
}

int cudaStreamIsCapturing(Handle /*stream*/, int* status) {
  *status = 0;
  return kSuccess;
}

// These have further results, which differ between releases and count only during a capture.
PLAN_EXPORTED int cudaStreamGetCaptureInfo(Handle stream, int* status) {
  return cudaStreamIsCapturing(stream, status);
}
PLAN_EXPORTED int cudaStreamGetCaptureInfo_v2(Handle stream, int* status) {
  return cudaStreamIsCapturing(stream, status);
}

int cudaLaunchHostFunc(Handle /*stream*/, Handle function, void* argument) {
  reinterpret_cast<void (*)(void*)>(function)(argument);
  return kSuccess;
}

int cudaEventCreate(Handle* event) { return new_handle(event); }
int cudaEventCreateWithFlags(Handle* event, unsigned /*flags*/) { return new_handle(event); }

int cudaEventElapsedTime(float* milliseconds, Handle /*start*/, Handle /*end*/) {
  *milliseconds = last_engine_milliseconds();
  return kSuccess;
}

// CUDA 13's header has only the call with a version.
PLAN_EXPORTED int cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                          int* status) {
  return cudaGetDriverEntryPointByVersion(name, function, 0, flags, status);
}

// nvcc compiles a kernel's <<<launch>>> into these, which the toolkit's crt/ headers declare.
PLAN_EXPORTED int __cudaPushCallConfiguration(Dimensions grid, Dimensions block, size_t shared_bytes,
                                              Handle stream) {
  next_launch = {grid, block, shared_bytes, stream};
  return kSuccess;
}

PLAN_EXPORTED int __cudaPopCallConfiguration(Dimensions* grid, Dimensions* block, size_t* shared_bytes,
                                             Handle* stream) {
  *grid = next_launch.grid;
  *block = next_launch.block;
  *shared_bytes = next_launch.shared_bytes;
  *stream = next_launch.stream;
  return kSuccess;
}

PLAN_EXPORTED int __cudaGetKernel(Handle* kernel, const void* /*function*/) { return new_handle(kernel); }
PLAN_EXPORTED int __cudaLaunchKernel() { return kSuccess; }

}  // namespace plan::simulated
