#pragma once

#include "config/bind/bound_config.hpp"

namespace plan {

// A key such as `--device cuda:0`, by which a script of no known trainer says that it takes one GPU.
struct OneGpu {
  const Entry* entry = nullptr;
  std::optional<int64_t> number;  // Where the key leaves no doubt that its value is the GPU's number.
};

// Nothing under a launcher, which starts such a script once for each GPU.
std::optional<OneGpu> one_gpu_of(const BoundConfig& config);

}  // namespace plan
