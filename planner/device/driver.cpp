#include "device/driver.hpp"

#include <array>

#include "device/host.hpp"

namespace plan {
namespace {

// NVML sees a card's free memory without a context on it.
std::optional<Bytes> free_bytes_from_outside(const std::string& uuid) {
  static const Library nvml("libnvidia-ml.so.1");
  static const bool usable = nvml.has(abi::nvmlInit_v2.name) && nvml(abi::nvmlInit_v2) == 0;
  abi::Handle device = nullptr;
  abi::NvmlMemory memory{};
  if (!usable || nvml(abi::nvmlDeviceGetHandleByUUID, uuid.c_str(), &device) != 0 ||
      nvml(abi::nvmlDeviceGetMemoryInfo, device, &memory) != 0) {
    return std::nullopt;
  }
  return static_cast<Bytes>(memory.free);
}

}  // namespace

Driver::Driver() : library("libcuda.so.1") {
  if (!library.loaded()) throw MachineError("no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)");
  ::setenv("CUDA_MODULE_LOADING", "LAZY", 0);  // As PyTorch does, or the context would hold every kernel.
  const int status = library(abi::cuInit, 0U);
  if (status == abi::kStubLibrary) {
    throw MachineError("the libcuda that was found is the CUDA toolkit's stub, not a driver");
  }
  has_devices_ = status != abi::kNoDevice;
  if (has_devices_) check(status, abi::cuInit.name);
}

void Driver::check(int status, const char* call) const {
  if (status == 0) return;
  const char* name = nullptr;
  if (library.has(abi::cuGetErrorName.name)) library(abi::cuGetErrorName, status, &name);
  throw DriverError(strf("{} failed with {} ({})", call, name != nullptr ? name : "an error", status),
                    status);
}

int Driver::version() const {
  int version = 0;
  call(abi::cuDriverGetVersion, &version);
  return version;
}

int Driver::device_count() const {
  int count = 0;
  if (has_devices_) call(abi::cuDeviceGetCount, &count);
  return count;
}

int Driver::device(int ordinal) const {
  int device = 0;
  call(abi::cuDeviceGet, &device, ordinal);
  return device;
}

int Driver::attribute(int ordinal, int which) const {
  int value = 0;
  call(abi::cuDeviceGetAttribute, &value, which, device(ordinal));
  return value;
}

Card Driver::card(int ordinal) const {
  const auto value_of = [&](int which) { return attribute(ordinal, which); };
  std::array<char, 256> name{};
  call(abi::cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device(ordinal));
  size_t total = 0;
  call(abi::cuDeviceTotalMem_v2, &total, device(ordinal));
  const bool is_slice = has_text(name.data(), "MIG ") || visible_entry(ordinal).starts_with("MIG-");
  return {.name = name.data(),
          .capability = value_of(abi::kCapabilityMajor) * 10 + value_of(abi::kCapabilityMinor),
          .multiprocessors = value_of(abi::kMultiprocessors),
          .total_bytes = static_cast<Bytes>(total),
          .nominal_bytes = static_cast<Bytes>(total),
          .l2_bytes = value_of(abi::kL2Size),
          .shared_per_block_bytes = value_of(abi::kSharedPerBlock),
          .threads_per_multiprocessor = value_of(abi::kThreadsPerMultiprocessor),
          .clock_khz = value_of(abi::kClockRate),
          .memory_clock_khz = value_of(abi::kMemoryClockRate),
          .platform = value_of(abi::kIntegrated) == 1 ? Platform::shared_memory
                      : is_slice                      ? Platform::mig
                      : runs_under_wsl()              ? Platform::wsl
                                                      : Platform::standard};
}

std::string Driver::uuid(int ordinal) const {
  std::array<unsigned char, 16> bytes{};
  if (!library.has(abi::cuDeviceGetUuid_v2.name)) return "";  // Drivers before CUDA 11.4.
  call(abi::cuDeviceGetUuid_v2, bytes.data(), device(ordinal));
  std::string text = card(ordinal).platform == Platform::mig ? "MIG" : "GPU";
  for (size_t i = 0; i < bytes.size(); ++i) {
    text += strf("{}{:02x}", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
  }
  return text;
}

Context::Context(const Driver& driver, int ordinal) : driver_(driver), device_(driver.device(ordinal)) {
  const std::string uuid = driver.uuid(ordinal);
  const std::optional<Bytes> before = free_bytes_from_outside(uuid);
  abi::Handle context = nullptr;
  driver.call(abi::cuDevicePrimaryCtxRetain, &context, device_);
  driver.call(abi::cuCtxSetCurrent, context);
  const std::optional<Bytes> after = free_bytes_from_outside(uuid);
  const Card card = driver.card(ordinal);
  // Another process may have allocated in between, and that must not be counted as free.
  if (before && after) own_bytes_ = std::clamp<Bytes>(*before - *after, 0, estimated_context_bytes(card, {}));
  withheld_bytes_ = host_reserve_bytes(card);
  // There CUDA's figure is what Windows would make room for, and NVML's is what other programs have left.
  if (card.platform == Platform::wsl && after) withheld_bytes_ = std::max<Bytes>(free_bytes() - *after, 0);
}

Context::~Context() {
  for (const Address address : held_) driver_.library(abi::cuMemFree_v2, address);
  if (driver_.library.has(abi::cuDevicePrimaryCtxRelease_v2.name))
    driver_.library(abi::cuDevicePrimaryCtxRelease_v2, device_);
}

Bytes Context::free_bytes() const {
  size_t free = 0;
  size_t total = 0;
  driver_.call(abi::cuMemGetInfo_v2, &free, &total);
  return std::max<Bytes>(static_cast<Bytes>(free) - withheld_bytes_, 0);
}

std::optional<Address> Context::allocate(Bytes bytes) {
  // Under WSL, and where memory is shared, the driver would take the host's rather than refuse.
  if (bytes > free_bytes()) return std::nullopt;
  abi::DevicePointer pointer = 0;
  const int status =
      driver_.library(abi::cuMemAlloc_v2, &pointer, static_cast<size_t>(std::max<Bytes>(bytes, 1)));
  if (status == abi::kOutOfMemory) return std::nullopt;
  driver_.check(status, abi::cuMemAlloc_v2.name);
  held_.insert(pointer);
  return pointer;
}

void Context::release(Address address) {
  held_.erase(address);
  driver_.library(abi::cuMemFree_v2,
                  address);  // Only a sticky error fails this, and the next call reports that.
}

void Context::clear(Address address, Bytes bytes) const {
  driver_.call(abi::cuMemsetD8_v2, address, static_cast<unsigned char>(0), static_cast<size_t>(bytes));
}

void Context::synchronize() const { driver_.call(abi::cuCtxSynchronize); }

int64_t Context::time_nanoseconds(const std::function<void()>& work) const {
  std::array<abi::Handle, 2> events{};
  for (abi::Handle& event : events) driver_.call(abi::cuEventCreate, &event, 0U);
  driver_.call(abi::cuEventRecord, events[0], nullptr);
  work();
  driver_.call(abi::cuEventRecord, events[1], nullptr);
  synchronize();
  float milliseconds = 0;
  driver_.call(abi::cuEventElapsedTime, &milliseconds, events[0], events[1]);
  for (abi::Handle event : events) driver_.call(abi::cuEventDestroy_v2, event);
  return std::max<int64_t>(static_cast<int64_t>(milliseconds * 1e6), 1);
}

}  // namespace plan
