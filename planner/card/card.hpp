#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "model/behaviours.hpp"

namespace plan {

// How a program is given the GPU.
enum class Platform { standard, wsl, mig, shared_memory };
PLAN_ENUM_NAMES(Platform, "standard", "wsl", "mig", "shared-memory")

// A model of GPU.
struct Card {
  std::string name;
  int capability = 0;  // Major * 10 + minor.
  int multiprocessors = 0;
  Bytes total_bytes = 0;    // As CUDA reports it.
  Bytes nominal_bytes = 0;  // The most that nvidia-smi could.
  Bytes l2_bytes = 0;
  Bytes shared_per_block_bytes = 0;
  int threads_per_multiprocessor = 0;
  int clock_khz = 0;
  int memory_clock_khz = 0;
  Platform platform = Platform::standard;

  Hardware hardware() const { return {capability, multiprocessors, threads_per_multiprocessor}; }
  bool operator==(const Card&) const = default;
};

// A GPU to plan for: visible, named on the command line, or read from a profile.
struct Gpu {
  Card card;
  Bytes free_bytes = 0;
  std::string entry;           // What names it in CUDA_VISIBLE_DEVICES.
  std::optional<int> ordinal;  // Only for a visible one.
  Bytes measured_overhead_bytes = 0;
};

// What the framework does with a request for which the budget has no room.
enum class WhenFull {
  recovers,       // It empties its cache, and then takes an engine with less workspace.
  empties_cache,  // If that is not enough, the run ends.
  overruns,       // The request is granted all the same, from memory that the job must not have.
};
// `is_limited` says that the framework's own limit refuses the request before the driver is asked.
WhenFull when_full(const Card& card, bool is_limited);

// Of memory that is shared with the host, the part that is left to the system and the trainer's processes.
Bytes host_reserve_bytes(const Card& card);

// Memory that a process takes on this card outside its allocator, before any NCCL communicator.
Bytes estimated_context_bytes(const Card& card, const Behaviours& behaviours);
Bytes estimated_nccl_bytes(const Card& card);

// What every multiprocessor of one compute capability has.
struct MultiprocessorLimits {
  int threads = 0;
  int blocks = 0;
  Bytes shared_per_block_bytes = 0;
};
MultiprocessorLimits multiprocessor_limits(int capability);

// `architectures` are those that a build was compiled for, as in sm_86 and compute_90.
bool has_kernels_for(const Card& card, const Strings& architectures);

// Rises with the year of the architecture. Within one, a larger capability is no newer a card.
int generation_of(const Card& card);

inline constexpr int kTuringCapability = 75;
inline constexpr int kOldestCapabilityOfCudnn9 = 50;
// A sentence. It never names the release that has just failed, such as "9.10.2".
std::string how_to_get_cudnn(const Card& card, std::string_view failed_version = "");

// The JSON that cuDNN 9.8 and later accept in place of a device.
std::string device_description(const Card& card);

}  // namespace plan
