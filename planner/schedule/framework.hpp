#pragma once

#include <optional>
#include <string>

#include "model/trainer/run_options.hpp"

namespace plan {

struct Framework {
  enum class Family { pytorch, mxnet, torch7 };

  Family family = Family::pytorch;
  int major = 2;
  int minor = 10;
  Behaviours behaviours;

  std::string name() const;  // As --framework takes it.
  bool before(int other_major, int other_minor) const {
    return std::pair(major, minor) < std::pair(other_major, other_minor);
  }
  // Whether its published builds run on a card of this compute capability (major * 10 + minor).
  bool supports(int capability) const;
  // The option whose value it cannot run; null if there is none. Apex gave old PyTorch mixed precision.
  const RunOption* lacks(const RunOptions& options) const;
  bool lacks_bfloat16(const RunOptions& options) const;
  std::string autotune_off_line() const;
};

// "pytorch-1.5", "mxnet-0.10" or "torch7". Throws InputError.
Framework parse_framework(std::string_view text);

// The newest PyTorch whose behaviour has been checked. Later releases are taken to behave like the table's
// last row.
inline Framework newest_framework() { return {}; }

}  // namespace plan
