#pragma once

#include <array>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "carried/simulated_card/calls.hpp"

// The simulated card is a library that is preloaded into a CUDA build of PyTorch. It hands out addresses up
// to each card's size, runs no kernel, and passes cuDNN's questions on to the real cuDNN. It is built apart
// from the rest of plan, which carries it and describes the cards in the environment; see
// engines/simulation.hpp.
namespace plan::simulated {

struct Card {
  int number = 0;  // Before CUDA_VISIBLE_DEVICES.
  std::string name;
  std::string description;  // The JSON that cuDNN takes in place of a device.
  size_t total_bytes = 0;
  size_t free_bytes = 0;  // With a context on it.
  size_t context_bytes = 0;
  size_t hidden_bytes = 0;  // Handed out beyond the free memory, to show how much a job needs.

  long long stated(const char* key) const;  // A number of the description.
  int attribute(int which) const;           // The driver and the runtime number these alike. 0 if unknown.
  std::array<uint8_t, 16> uuid() const;
};

// All of them, which NVML lists; and those that CUDA_VISIBLE_DEVICES leaves, as it stands at the first call.
const std::vector<Card>& all_cards();
const std::vector<Card>& visible_cards();
bool is_device(int device);
int& current_device();  // This thread's.

inline constexpr size_t kPageBytes = size_t{2} << 20;  // The driver's unit.
inline constexpr int kKernelRegisters = 32;            // Few enough for the largest block.

// Addresses on a card lead nowhere: nothing can be read from them or written to them.
DevicePointer reserve_addresses(size_t bytes);
bool is_on_card(const void* pointer);
DevicePointer take_memory(int device, size_t bytes);  // 0 if it is not free.
void release_memory(DevicePointer address);
size_t free_bytes(int device);

int new_handle(Handle* handle);
int cudnn_cuda_version();  // The CUDA release that the real cuDNN was built for, as in 12090.
// What the engine that this thread ran last is said to have taken.
float& last_engine_milliseconds();

// Tells plan what is not simulated, and ends the process.
[[noreturn]] void refuse(const std::string& what);

// Fills in a field of one of NVIDIA's structures.
template <class T>
void put(Handle structure, size_t offset, T value) {
  std::memcpy(static_cast<char*>(structure) + offset, &value, sizeof value);
}

// So that a definition which disagrees with the list does not compile.
#define PLAN_DECLARE_CALL(name, ...) PLAN_EXPORTED std::type_identity_t<__VA_ARGS__> name;
PLAN_ANSWERED_CALLS(PLAN_DECLARE_CALL)

}  // namespace plan::simulated
