#pragma once

#include "answer/findings/reading.hpp"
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
  Strings parameters_from_flags;
  // Whether the verdict rests on the config's own value of these, and not on a flag or a search.
  bool uses_batch = false;
  bool uses_input = false;
  bool uses_scales = false;
  Strings ignored;

  // What is planned. A key that says the same raises no doubt.
  std::string network_name;
  RunOptions options;
  std::optional<Size> input;
};

// What looks as if it decides memory, and was not used.
Findings unread_settings(const BoundConfig& config, const Reading& reading);

// The keys that look like this run option, whatever they say, and that nothing binds or ignores.
Entries unread_keys_for(const RunOption& option, const BoundConfig& config, const Reading& reading);

KeyAndValue quoted_back(const Entry& entry);

}  // namespace plan
