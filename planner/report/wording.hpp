#pragma once

#include "workflow/outcome.hpp"

// What the text and HTML reports both say.
namespace plan {

std::string headline(const PlanOutcome& outcome);
Strings further_answers(const PlanOutcome& outcome);  // Sentences on the largest input, scale and so on.
std::vector<std::pair<std::string, std::string>> assumptions(const PlanOutcome& outcome);
std::string describe_gpus(const std::vector<GpuAnswer>& gpus);  // "8 x Tesla V100 SXM2 32GB"
inline constexpr const char* kCheckpointHeading = "Lines that recompute these blocks";

std::string format_chunks(const std::vector<int64_t>& chunks);  // "[4, 9 x 5]"
std::string format_scales(const std::vector<double>& scales);

struct MemoryPart {
  std::string name;
  Bytes bytes = 0;
};
// The categories at the peak, then the cache and the context. They add up to the expected figure.
std::vector<MemoryPart> memory_parts(const MemoryUse& memory);

// Neighbouring GPUs that are alike, as one.
struct GpuGroup {
  std::string label;
  const GpuAnswer* gpu;
};
std::vector<GpuGroup> gpu_groups(const Answer& answer);

}  // namespace plan
