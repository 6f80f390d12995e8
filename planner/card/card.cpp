#include "card/card.hpp"

#include <nlohmann/json.hpp>

namespace plan {

// WSL's driver spills into host memory (microsoft/WSL#11050), and a board that shares the host's memory gives
// all of it away (NVIDIA/open-gpu-kernel-modules#1358). On MIG and Jetson, PyTorch fails to word its
// out-of-memory error, and what it raises instead gets past its own fall-back (pytorch#112377, #185240).
WhenFull when_full(const Card& card, bool is_limited) {
  switch (card.platform) {
    case Platform::standard: return WhenFull::recovers;
    case Platform::wsl: return is_limited ? WhenFull::recovers : WhenFull::overruns;
    case Platform::mig: return WhenFull::empties_cache;
    case Platform::shared_memory: break;
  }
  return is_limited ? WhenFull::empties_cache : WhenFull::overruns;
}

// Like the margin this is a precaution rather than a prediction, and the report states it.
Bytes host_reserve_bytes(const Card& card) {
  constexpr Bytes kMostBytes = 16 * kGiB;
  return card.platform == Platform::shared_memory ? std::min(card.total_bytes / 4, kMostBytes) : 0;
}

// The driver sets aside local memory for every thread that can be resident, on top of the libraries' own code
// and handles. The constants put a line at or above every context in the public logs of nine cards; from
// Hopper on, those logs show a further step. docs/accuracy.md has the comparison.
Bytes estimated_context_bytes(const Card& card, const Behaviours& behaviours) {
  constexpr Bytes kFixedBytes = 136 * kMiB;
  constexpr Bytes kBytesPerThread = 2 * kKiB;
  constexpr Bytes kFromHopperBytes = 208 * kMiB;
  return kFixedBytes + kBytesPerThread * card.multiprocessors * card.threads_per_multiprocessor +
         (card.capability >= 90 ? kFromHopperBytes : 0) + behaviours.eager_kernel_bytes;
}

// NCCL's buffers grow with its channels. NVIDIA/nccl#964 reports 688 MB on A100s with NVLink, which the
// data-centre chips have. Over PCIe it opens at most 4 channels rather than 24.
Bytes estimated_nccl_bytes(const Card& card) {
  constexpr Bytes kNvlinkBytes = 688 * kMiB;
  const bool has_nvlink = card.capability / 10 == 10 || (card.capability % 10 == 0 && card.capability < 100);
  return has_nvlink ? kNvlinkBytes : kNvlinkBytes * 4 / 24;
}

// The blocks are those of CUDA's cuda_occupancy.h. The rest is as logs show it for the common cards, and
// recalled for the capabilities that none of those has.
MultiprocessorLimits multiprocessor_limits(int capability) {
  switch (capability) {
    case 70:
    case 72: return {2048, 32, 96 * kKiB};
    case 75: return {1024, 16, 64 * kKiB};
    case 80: return {2048, 32, 163 * kKiB};
    case 86: return {1536, 16, 99 * kKiB};
    case 87: return {1536, 16, 163 * kKiB};
    case 89:
    case 120:
    case 121: return {1536, 24, 99 * kKiB};
    case 110: return {1536, 24, 227 * kKiB};
    default: return {2048, capability < 50 ? 16 : 32, (capability < 90 ? 48 : 227) * kKiB};
  }
}

// A binary runs on later cards of its major version, and PTX on any later card (CUDA's programming guide).
bool has_kernels_for(const Card& card, const Strings& architectures) {
  return std::ranges::any_of(architectures, [&](const std::string& name) {
    const std::string number = name.substr(name.find('_') + 1);
    const int64_t built = to_integer(number.substr(0, number.find_first_of("af"))).value_or(INT32_MAX);
    return built <= card.capability && (name.starts_with("compute") || built / 10 == card.capability / 10);
  });
}

int generation_of(const Card& card) {
  constexpr int kAdaCapability = 89;
  constexpr int kBlackwellCapability = 100;
  if (card.capability == kTuringCapability) return kTuringCapability;
  // Ada and Hopper came out together, and so did the chips of Blackwell.
  return card.capability == kAdaCapability ? 90 : std::min(card.capability / 10 * 10, kBlackwellCapability);
}

// 9.10.2 is the last that knows the cards before Turing, but it is older than most of Blackwell.
std::string how_to_get_cudnn(const Card& card, std::string_view failed_version) {
  if (card.capability < kOldestCapabilityOfCudnn9) return "No cuDNN 9 supports this card";
  if (card.capability < 100 && failed_version != "9.10.2") {
    return "To get a cuDNN for it: pip install --target ~/.local/share/plan nvidia-cudnn-cu12==9.10.2.21 "
           "nvidia-cuda-nvrtc-cu12";
  }
  if (card.capability < kTuringCapability || failed_version == "9.19.0")
    return "Another cuDNN can be named with --cudnn";
  return "To get a cuDNN for it: pip install --target ~/cudnn-9.19 nvidia-cudnn-cu13==9.19.0.56 "
         "nvidia-cuda-nvrtc, and then add --cudnn ~/cudnn-9.19";
}

std::string device_description(const Card& card) {
  const nlohmann::ordered_json description = {
      {"deviceVer", card.capability * 10},
      {"multiProcessorCount", card.multiprocessors},
      {"maxThreadsPerSM", card.threads_per_multiprocessor},
      {"maxSharedMemoryPerBlockOptin", card.shared_per_block_bytes},
      {"l2CacheSize", card.l2_bytes},
      {"totalGlobalMem", card.total_bytes},
      {"smClockRateKHz", card.clock_khz},
      {"memClockRateKHz", card.memory_clock_khz},
      {"maxCtasPerSM", multiprocessor_limits(card.capability).blocks},
      {"reservedSharedMemoryPerBlock", card.capability >= 80 ? 1024 : 0},
      {"warpSize", 32},
      {"maxSharedMemoryPerBlock", 49152},
      {"maxRegistersPerSM", 65536},
      {"regsPerBlock", 65536},
      {"maxThreadsPerBlock", 1024},
      {"maxBlockSize", {1024, 1024, 64}},
      {"maxGridSize", {2147483647, 65535, 65535}},
      {"supportCoopLaunch", 1},
      {"pciDeviceId", 0},
      {"isTccDriver", 0},
      {"cudaDeviceId", 0},
      {"driverVer", 12090},
      {"deviceName", "plan"},
      {"oversizedSharedMemoryPerBlock", 0},
      // cuDNN 9.28 insists on this key, but ranks the same engines for any width from 0 to 5120 bits.
      {"memoryBusWidth", 256}};
  return description.dump();
}

}  // namespace plan
