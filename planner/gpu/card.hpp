#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"
#include "model/behaviours.hpp"

namespace plan {

// A model of GPU.
struct Card {
  std::string name;
  int capability = 0;  // Major * 10 + minor.
  int multiprocessors = 0;
  Bytes total_bytes = 0;    // As CUDA reports it.
  Bytes nominal_bytes = 0;  // As nvidia-smi does.
  Bytes l2_bytes = 0;
  Bytes shared_per_block_bytes = 0;
  int threads_per_multiprocessor = 0;
  int clock_khz = 0;
  int memory_clock_khz = 0;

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

const std::vector<Card>& catalogue();

// By its full name or any part that singles it out: "3090", "GeForce RTX 3090", "v100-32gb". Throws
// InputError.
const Card& find_card(std::string_view name);

// The shortest spelling that find_card takes for this card.
std::string short_name(const Card& card);

struct CardRequest {
  Card card;
  int count = 1;
  Bytes free_bytes = 0;
};

// What --gpu takes: "[COUNTx]NAME[:FREE]".
CardRequest parse_card_request(std::string_view text);

// Numbers them after those that are there. Throws InputError past the limit.
void add_absent_gpus(std::vector<Gpu>& gpus, const CardRequest& request);

// Memory that a process takes on this card outside its allocator, before any NCCL communicator.
Bytes estimated_context_bytes(const Card& card, const Behaviours& behaviours);
Bytes estimated_nccl_bytes(const Card& card);

inline constexpr int kOldestCapabilityOfCudnn9 = 50;
std::string how_to_get_cudnn(const Card& card);  // A sentence.

// The JSON that cuDNN 9.8 and later accept in place of a device.
std::string device_description(const Card& card);

}  // namespace plan
