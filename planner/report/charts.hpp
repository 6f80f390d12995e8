#pragma once

#include "report/memory_words.hpp"

// The pictures of the page, as HTML. Each is empty where there is nothing to draw.
namespace plan {

std::string escaped(std::string_view text);

std::string timeline_chart(const MemoryUse& memory, const std::vector<MemorySample>& samples);
std::string memory_bar(const GpuAnswer& gpu);
// One column for each input size, as high as its largest batch on a logarithmic scale.
std::string frontier_chart(const Answer& answer);
// One bar for each card on which the job fits, as long as its images a second.
std::string speed_chart(const Comparison& comparison);

}  // namespace plan
