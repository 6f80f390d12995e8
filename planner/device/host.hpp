#pragma once

#include <string>

// What this process's surroundings say about its GPUs.
namespace plan {

bool runs_under_wsl();

// What names a visible GPU in CUDA_VISIBLE_DEVICES.
std::string visible_entry(int ordinal);

}  // namespace plan
