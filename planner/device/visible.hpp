#pragma once

#include "card/card.hpp"

namespace plan {

struct VisibleGpu {
  int ordinal = 0;
  std::string entry;  // What names it in CUDA_VISIBLE_DEVICES.
  std::string uuid;
  Card card;
  Bytes free_bytes = 0;         // Before any context of ours; 0 when the card gives none.
  std::string why_unavailable;  // It gives no context, and not because it is full.
};

struct VisibleGpus {
  std::vector<VisibleGpu> gpus;
  int driver_version = 0;
  std::string why_none;
};

// Asks the driver, in a child process. Only the `wanted` ordinals are touched; all when it is empty.
VisibleGpus find_visible_gpus(const std::vector<int>& wanted = {});

}  // namespace plan
