#pragma once

#include "base/python.hpp"
#include "config/bound_config.hpp"
#include "workflow/question.hpp"
#include "workflow/run_files.hpp"

namespace plan {

// What is being planned, whatever the GPUs: the description with the config and the flags laid over it. A
// flag beats the config, which beats the description.
struct ModelAndConfig {
  Model model;
  std::optional<BoundConfig> config;
  RunChoices from_config;
  RunChoices from_flags;

  const BoundConfig* config_or_null() const { return config ? &*config : nullptr; }
  RunOptions options(Mode mode) const;
};

// Adds every file that it reads to `files`.
ModelAndConfig load_model_and_config(const PlanQuestion& question, const PythonEnvironment& python,
                                     RunFiles& files);

// Reads something from the config, and if that fails says which flag can stand in for it.
template <class Read>
auto read_or_suggest(std::string_view flag, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(strf("{}. Correct it there, or give the value with {}", error.what(), flag));
  }
}

}  // namespace plan
