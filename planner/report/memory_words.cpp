#include "report/memory_words.hpp"

namespace plan {
namespace {

const GpuGroup& tightest_of(const std::vector<GpuGroup>& groups) {
  const auto tightness = [](const GpuGroup& group) {
    const MemoryUse& memory = group.gpu->memory;
    return std::pair(memory.missing_bytes, memory.counted_bytes() - memory.budget.bytes);
  };
  return *std::ranges::max_element(groups, {}, tightness);
}

std::string about_the_margin(const MemoryUse& memory) {
  const Budget& budget = memory.budget;
  const Bytes left_bytes = budget.bytes - memory.counted_bytes();
  const std::string margin = format_bytes(budget.margin_bytes);
  if (left_bytes < 0) return "";
  const std::string left = strf(" That leaves {}", format_bytes(left_bytes));
  if (budget.margin_bytes == 0) return left + ".";
  return strf("{}, which {} the safety margin of {}.", left,
              left_bytes >= budget.margin_bytes ? "covers" : "is less than", margin);
}

}  // namespace

std::vector<MemoryPart> needed_parts(const MemoryUse& memory) {
  std::vector<MemoryPart> parts;
  for (size_t category = 0; category < kCategories; ++category)
    parts.push_back({names_of(Category{})[category], memory.lean_peak.allocated[category], category});
  parts.push_back({"CUDA context", memory.budget.context_bytes, kContextColour});
  parts.push_back(
      {memory.budget.when_full == WhenFull::overruns ? "cache, never emptied" : "gaps between tensors",
       memory.needed_bytes() - memory.lean_peak.in_use_bytes() - memory.budget.context_bytes, kGapsColour});
  std::erase_if(parts, [](const MemoryPart& part) { return part.bytes <= 0; });
  return parts;
}

Bytes idle_cache_bytes(const MemoryUse& memory) {
  return std::max<Bytes>(memory.expected_bytes() - memory.needed_bytes(), 0);
}

std::string need_against_card(const PlanOutcome& outcome) {
  const std::vector<GpuGroup> groups = gpu_groups(outcome.answer);
  const GpuGroup& group = tightest_of(groups);
  const MemoryUse& memory = group.gpu->memory;
  const std::string subject = outcome.answer.gpus.size() == 1 ? "The job"
                              : groups.size() == 1
                                  ? "On each GPU, the job"
                                  : strf("On {}, where there is least room, the job", group.label);
  // A trial that ran out does not show what would have come after.
  const bool was_cut_short = outcome.trial && !outcome.trial->shows_whole_need && memory.missing_bytes > 0;
  return strf("{} needs {}{}{}, and {} {}.{}", subject, was_cut_short ? "at least " : "",
              format_bytes(memory.counted_bytes()),
              memory.budget.includes_context ? "" : " from PyTorch's allocator",
              memory.budget.includes_context ? "the card has" : "that is limited to",
              format_bytes(memory.budget.bytes), was_cut_short ? "" : about_the_margin(memory));
}

std::string about_idle_cache(const MemoryUse& memory) {
  if (memory.missing_bytes > 0) return "";
  std::string text = strf("nvidia-smi will show up to {}", format_bytes(memory.expected_bytes()));
  if (memory.likely_least_bytes < memory.likely_most_bytes)
    text += strf(" (probably {} to {})", format_bytes(memory.likely_least_bytes),
                 format_bytes(memory.likely_most_bytes));
  if (idle_cache_bytes(memory) == 0) return text + ".";
  return strf("{}. The other {} is cache, which the framework holds but is not using.", text,
              format_bytes(idle_cache_bytes(memory)));
}

std::string GpuGroup::heading() const {
  return strf("{}: {}, batch {}, at the peak ({})", label, gpu->gpu.card.name, gpu->chunk,
              name_of(gpu->memory.lean_peak.phase));
}

std::vector<GpuGroup> gpu_groups(const Answer& answer) {
  std::vector<GpuGroup> groups;
  for (auto first = answer.gpus.begin(); first != answer.gpus.end();) {
    const auto end = std::find_if(first, answer.gpus.end(), [&](const GpuAnswer& other) {
      return other.gpu.card != first->gpu.card || other.chunk != first->chunk ||
             other.memory != first->memory;
    });
    const auto number = [](const Gpu& gpu) { return gpu.ordinal ? std::to_string(*gpu.ordinal) : gpu.entry; };
    groups.push_back({end - first > 1 ? strf("GPUs {} to {}", number(first->gpu), number((end - 1)->gpu))
                                      : "GPU " + number(first->gpu),
                      &*first});
    first = end;
  }
  return groups;
}

}  // namespace plan
