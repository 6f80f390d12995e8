// The CUDA driver, which is found by its file name.
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <string_view>
#include <utility>

#include "carried/simulated_card/cards.hpp"

namespace plan::simulated {
namespace {

// The driver's name is the one that this library carries when it is preloaded.
constexpr const char* kOwnName = "libcuda.so.1";

// PyTorch asks at the start for every call that it might make. One that is missing has to say which it is
// when it is made, so each gets a function of its own.
constexpr size_t kMostMissingCalls = 128;
std::array<const char*, kMostMissingCalls> missing_names;

template <size_t Index>
int missing_call() {
  refuse(std::string("the driver's call ") + missing_names[Index]);
}

template <size_t... Indices>
void* missing_call_named(const char* name, std::index_sequence<Indices...> /*all*/) {
  static constexpr std::array kCalls = {&missing_call<Indices>...};
  static std::atomic<size_t> count = 0;
  const size_t index = count++ % kMostMissingCalls;
  missing_names[index] = ::strdup(name);
  return reinterpret_cast<void*>(kCalls[index]);
}

// cuDNN opens cuBLASLt by name, and PyTorch opens NVML. The real ones would want a real driver.
[[gnu::noinline]] const char* library_for(const char* file) {
  const std::string_view name = file != nullptr ? file : "";
  const bool is_ours = name.starts_with("libcublasLt.so") || name.starts_with("libnvidia-ml.so") ||
                       name.starts_with("libcuda.so");
  return is_ours ? kOwnName : file;
}

}  // namespace

// A tail call, so that the loader searches the folders of the library that asked, and not ours.
PLAN_EXPORTED void* dlopen(const char* file, int mode) noexcept {
  static const auto real =
      reinterpret_cast<void* (*)(const char*, int) noexcept>(::dlsym(RTLD_NEXT, "dlopen"));
  return real(library_for(file), mode);
}

int cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                     unsigned long long /*flags*/, int* status) {
  *function = ::dlsym(dlopen(kOwnName, RTLD_NOW), name);
  if (*function == nullptr)
    *function = missing_call_named(name, std::make_index_sequence<kMostMissingCalls>());
  if (status != nullptr) *status = kSuccess;
  return kSuccess;
}

int cuInit(unsigned /*flags*/) { return visible_cards().empty() ? kNoDevice : kSuccess; }

// A driver is never older than the runtime that it serves.
int cuDriverGetVersion(int* version) {
  constexpr int kLastOfCuda13 = 13990;
  *version = kLastOfCuda13;
  return kSuccess;
}

int cuGetErrorString(int error, const char** text) {
  *text = error == kNoMemory ? "out of memory" : "invalid device ordinal";
  return kSuccess;
}

int cuGetErrorName(int error, const char** name) {
  *name = error == kNoMemory ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_INVALID_DEVICE";
  return kSuccess;
}

// The way to the driver's private interfaces, of which this card has none. NVRTC then does without its cache.
int cuGetExportTable(const void** table, const void* /*which*/) {
  *table = nullptr;
  return kNotSupported;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible_cards().size());
  return kSuccess;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return is_device(ordinal) ? kSuccess : kInvalidDevice;
}

int cuDeviceGetName(char* name, int room, int device) {
  if (!is_device(device)) return kInvalidDevice;
  std::snprintf(name, room, "%s", visible_cards()[device].name.c_str());
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int which, int device) {
  if (!is_device(device)) return kInvalidDevice;
  *value = visible_cards()[device].attribute(which);
  return kSuccess;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  if (!is_device(device)) return kInvalidDevice;
  *bytes = visible_cards()[device].total_bytes;
  return kSuccess;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return kSuccess;
}

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  const int status = cudaSetDevice(device);
  return status == kSuccess ? new_handle(context) : status;
}

int cuCtxGetCurrent(Handle* context) {
  static int the_context;
  *context = &the_context;
  return kSuccess;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  if (!is_device(current_device())) return kNoDevice;
  *free = free_bytes(current_device());
  return cuDeviceTotalMem_v2(total, current_device());
}

// Expandable segments reserve addresses, and then create memory piece by piece.
int cuMemGetAllocationGranularity(size_t* bytes, const void* /*properties*/, int /*option*/) {
  *bytes = kPageBytes;
  return kSuccess;
}

int cuMemAddressReserve(DevicePointer* address, size_t bytes, size_t /*alignment*/, DevicePointer /*wanted*/,
                        unsigned long long /*flags*/) {
  *address = reserve_addresses(bytes);
  return kSuccess;
}

int cuMemCreate(DevicePointer* memory, size_t bytes, const void* properties, unsigned long long /*flags*/) {
  int device = 0;
  std::memcpy(&device, static_cast<const char*>(properties) + kAllocationDeviceAt, sizeof device);
  if (!is_device(device)) return kInvalidDevice;
  *memory = take_memory(device, bytes);
  return *memory != 0 ? kSuccess : kNoMemory;
}

int cuMemRelease(DevicePointer memory) {
  release_memory(memory);
  return kSuccess;
}

// PyTorch compiles some of its own elementwise kernels as it runs.
int cuModuleLoadData(Handle* module, const void* /*image*/) { return new_handle(module); }
int cuModuleGetFunction(Handle* function, Handle /*module*/, const char* /*name*/) {
  return new_handle(function);
}

// So does cuDNN, which then asks how much shared memory they take.
int cuKernelGetAttribute(int* value, int /*which*/, Handle /*kernel*/, int /*device*/) {
  *value = 0;
  return kSuccess;
}

// Triton and Inductor load the kernels that they have compiled, and ask what those take.
int cuModuleLoad(Handle* module, const char* /*file*/) { return new_handle(module); }

int cuFuncGetAttribute(int* value, int which, Handle /*function*/) {
  if (!is_device(current_device())) return kNoDevice;
  const int threads = visible_cards()[current_device()].attribute(kThreadsPerBlock);
  *value = which == kFunctionThreads ? threads : which == kFunctionRegisters ? kKernelRegisters : 0;
  return kSuccess;
}

int cuPointerGetAttribute(void* value, int which, DevicePointer pointer) {
  if (which != kPointerOnDevice) return kInvalidValue;
  put(value, 0, pointer);
  return kSuccess;
}

int cuCtxGetLimit(size_t* value, int /*which*/) {
  *value = 0;
  return kSuccess;
}

}  // namespace plan::simulated
