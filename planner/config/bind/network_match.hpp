#pragma once

#include "config/bind/bound_config.hpp"
#include "model/description.hpp"

// Whether a config builds the network that is being planned.
namespace plan {

// What the config calls its network: by a key, by that key's default, or by a file name that the trainer
// knows.
std::optional<Stated<std::string>> network_name(const BoundConfig& config);

// The first sign that it builds another one than `model`, as a phrase. `config` is bound by that model's
// rule.
std::optional<Stated<std::string>> network_difference(const BoundConfig& config, const Model& model);

// The same for two configs of one trainer.
std::optional<Stated<std::string>> network_difference(const BoundConfig& config, const BoundConfig& other);

// A short name for the values that choose the network. Configs that have the same one build the same network.
std::string network_digest(const BoundConfig& config);

// The values under the keys that choose the network, without those that the rule has other words for.
Entries network_entries(const BoundConfig& config);

}  // namespace plan
