// NVML, through which PyTorch counts the cards, and loggers and nvidia-smi watch them.
#include <algorithm>
#include <cstdio>

#include "carried/simulated_card/shared_use.hpp"

namespace plan::simulated {
namespace {

const Card& card_at(Handle handle) { return *static_cast<const Card*>(handle); }

template <class Test>
int find_card(Handle* handle, Test is_wanted) {
  const auto found = std::ranges::find_if(all_cards(), is_wanted);
  if (found == all_cards().end()) return kNvmlNotFound;
  *handle = const_cast<Card*>(&*found);
  return kSuccess;
}

int copy_text(const std::string& text, char* to, unsigned room) {
  std::snprintf(to, room, "%s", text.c_str());
  return kSuccess;
}

// As in GPU-01000000-0000-0000-0000-000000000000.
std::string uuid_text(const Card& card) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "GPU";
  int at = 0;
  for (const uint8_t byte : card.uuid()) {
    if (at == 0 || (at >= 4 && at <= 10 && at % 2 == 0)) text += '-';
    text += {kDigits[byte / 16], kDigits[byte % 16]};
    ++at;
  }
  return text;
}

// The context is there once a process has used the card.
size_t free_bytes_from_outside(const Card& card) {
  const std::optional<size_t> used_bytes = published_use(card);
  return used_bytes ? card.free_bytes - std::min(card.free_bytes, *used_bytes)
                    : card.free_bytes + card.context_bytes;
}

int zero(unsigned* value) {
  *value = 0;
  return kSuccess;
}

}  // namespace

const char* nvmlErrorString(int error) {
  return error == kSuccess ? "Success" : error == kNvmlNotSupported ? "Not Supported" : "Not Found";
}

// The first branch of drivers for CUDA 13.
int nvmlSystemGetDriverVersion(char* text, unsigned room) { return copy_text("580.00", text, room); }
int nvmlSystemGetCudaDriverVersion(int* version) { return cuDriverGetVersion(version); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return cuDriverGetVersion(version); }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(all_cards().size());
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* device) {
  const auto has_index = [&](const Card& card) { return card.number == static_cast<int>(index); };
  return find_card(device, has_index) == kSuccess ? kSuccess : kNvmlInvalid;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Handle* device) {
  return find_card(device, [&](const Card& card) { return uuid_text(card) == uuid; });
}

// In DOMAIN:BUS:DEVICE.FUNCTION, the bus is the card's number.
int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Handle* device) {
  const char* bus = std::strchr(address, ':');
  if (bus == nullptr) return kNvmlInvalid;
  return find_card(device,
                   [&](const Card& card) { return card.number == std::strtol(bus + 1, nullptr, 16); });
}

int nvmlDeviceGetIndex(Handle device, unsigned* index) {
  *index = card_at(device).number;
  return kSuccess;
}

int nvmlDeviceGetName(Handle device, char* text, unsigned room) {
  return copy_text(card_at(device).name, text, room);
}

int nvmlDeviceGetUUID(Handle device, char* text, unsigned room) {
  return copy_text(uuid_text(card_at(device)), text, room);
}

int nvmlDeviceGetCudaComputeCapability(Handle device, int* major, int* minor) {
  *major = card_at(device).attribute(abi::kCapabilityMajor);
  *minor = card_at(device).attribute(abi::kCapabilityMinor);
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo(Handle device, Handle memory) {
  const Card& card = card_at(device);
  const size_t free = free_bytes_from_outside(card);
  put(memory, 0, card.total_bytes);
  put(memory, kNvmlFreeAt, free);
  put(memory, kNvmlUsedAt, card.total_bytes - free);
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo_v2(Handle device, Handle memory) {
  const Card& card = card_at(device);
  const size_t free = free_bytes_from_outside(card);
  put(memory, kNvml2TotalAt, card.total_bytes);
  put(memory, kNvml2ReservedAt, size_t{0});
  put(memory, kNvml2FreeAt, free);
  put(memory, kNvml2UsedAt, card.total_bytes - free);
  return kSuccess;
}

int nvmlDeviceGetUtilizationRates(Handle /*device*/, Handle rates) {
  std::memset(rates, 0, kNvmlUtilizationBytes);
  return kSuccess;
}

int nvmlDeviceGetTemperature(Handle /*device*/, int /*sensor*/, unsigned* degrees) { return zero(degrees); }
int nvmlDeviceGetClockInfo(Handle /*device*/, int /*clock*/, unsigned* megahertz) { return zero(megahertz); }

#define PLAN_DEFINE_ZERO_CALL(name) \
  PLAN_EXPORTED int name(Handle /*device*/, unsigned* value) { return zero(value); }
#define PLAN_DEFINE_UNSUPPORTED_CALL(name) \
  PLAN_EXPORTED int name() { return kNvmlNotSupported; }
PLAN_ZERO_CALLS(PLAN_DEFINE_ZERO_CALL)
PLAN_UNSUPPORTED_CALLS(PLAN_DEFINE_UNSUPPORTED_CALL)

}  // namespace plan::simulated
