#pragma once

#include "base/numbers.hpp"

namespace plan {

// What one launch puts into the command and its config. What is empty stays as the user has it.
struct Setting {
  std::optional<int64_t> batch;
  std::optional<Size> input;
};

std::string describe(const Setting& setting);  // "batch 16 at 512x512"

}  // namespace plan
