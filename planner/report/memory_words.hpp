#pragma once

#include "workflow/outcome.hpp"

// How the text and the page account for a GPU's memory.
namespace plan {

struct MemoryPart {
  std::string name;
  Bytes bytes = 0;
  size_t colour = 0;  // A category, or one of the three below.
};
inline constexpr size_t kCacheColour = kCategories;
inline constexpr size_t kContextColour = kCategories + 1;
inline constexpr size_t kGapsColour = kCategories + 2;

// Those that are not empty. They add up to MemoryUse::needed_bytes.
std::vector<MemoryPart> needed_parts(const MemoryUse& memory);
// What PyTorch holds beyond that, and would give back if it had to.
Bytes idle_cache_bytes(const MemoryUse& memory);

// What the job needs against what the card has, for the GPU that has least to spare.
std::string need_against_card(const PlanOutcome& outcome);
// What nvidia-smi will show, and why that is more. Empty where the job does not fit.
std::string about_idle_cache(const MemoryUse& memory);

// Neighbouring GPUs that are alike, as one.
struct GpuGroup {
  std::string label;
  const GpuAnswer* gpu;

  std::string heading() const;
};
std::vector<GpuGroup> gpu_groups(const Answer& answer);

}  // namespace plan
