#pragma once

#include "report/memory_words.hpp"

// The pictures of the page, as HTML. Each is empty where there is nothing to draw.
namespace plan {

std::string escaped(std::string_view text);

std::string timeline_chart(const MemoryUse& memory, const std::vector<MemorySample>& samples);
std::string memory_bar(const GpuAnswer& gpu);
// One column for each input size, as high as its largest batch on a logarithmic scale.
std::string frontier_chart(const Answer& answer);

}  // namespace plan
