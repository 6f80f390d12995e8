#pragma once

#include "config/bind/bound_config.hpp"
#include "model/description.hpp"
#include "workflow/question.hpp"
#include "workflow/run_files.hpp"

// Taking a config's values for a model's parameters and its run. All of these throw InputError.
namespace plan {

Config load_config(const std::string& path, RunFiles& files);

// Those of --bind, once each is known to name a setting or one of `parameters`.
const Assignments& checked_bindings(const Assignments& bindings, const Strings& parameters);

// `given` and the config's values for any other of `names`.
Assignments parameters_of(const BoundConfig& config, const Strings& names, Assignments given,
                          const std::function<void(const Assignments&)>& check);

// Without those that the flags have chosen.
RunChoices choices_of(const BoundConfig& config, const Model& model, const RunChoices& from_flags);

// Whether the option has an effect on this run that its key in a config would have too.
bool belongs_in_config(const RunOption& option, const Model& model, const RunSituation& run);

// The bound settings to which flags have given another value than the config has, in plan's spelling.
Assignments overridden_settings(const BoundConfig& config, const Model& model, const ModelQuestion& network,
                                const RunChoices& from_flags, const RunSituation& run);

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
