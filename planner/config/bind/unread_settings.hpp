#pragma once

#include "base/findings.hpp"
#include "config/bind/bound_config.hpp"
#include "model/trainer/run_options.hpp"

namespace plan {

// How much of a config a plan has taken in.
struct Reading {
  Mode mode = Mode::train;
  Strings parameters;  // Those that the network takes.
  // Whether the network is known to be the config's: it was compared with it, or built from it.
  bool knows_network = false;
  bool built_network = false;
  Strings options_from_flags;
  std::optional<Size> input_from_flag;
};

// What looks as if it decides memory, and was not used.
Findings unread_settings(const BoundConfig& config, const Reading& reading);

}  // namespace plan
