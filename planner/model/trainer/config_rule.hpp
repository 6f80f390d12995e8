#pragma once

#include <map>
#include <optional>

#include "base/yaml.hpp"

// The `config` section of a trainer or a description: where a config holds each setting. docs/trainers.md has
// the keys.
namespace plan {

// The setting under which a rule keeps the key that names the network. No parameter can have this name.
inline constexpr const char* kNetworkSetting = "(network)";

// One place where a setting may stand.
struct Key {
  std::string path;     // A dotted path, a pattern, or a flag after the words that pick its command.
  std::string only_if;  // Conditions for it to count: another key that is set, or "KEY is VALUE".
  std::string unless;
  std::vector<std::pair<std::string, std::string>> values;  // The file's spelling, and ours.
  bool is_exact = false;  // It is spelt as in the file, so a flag is never an abbreviation of it.
};

struct Binding {
  std::vector<Key> keys;                // Alternatives; or all of them, for a rate or a schedule.
  std::optional<std::string> fallback;  // What the trainer does without the key, in our spelling.
  Strings also;                         // Keys that get the same value when this one is written.
  bool read_only = false;               // Changing the key alone would break the config.
  bool is_hint = false;                 // The key only suggests the value, as a data set does its classes.
};

// Which keys choose the network, beside the one under kNetworkSetting.
struct NetworkRule {
  Strings keys;
  Strings needs;              // Keys that every config for this trainer's networks has.
  std::vector<Strings> same;  // Keys whose values are equal in each of them.
  Strings file_names;         // Where the file's name selects the model: those that are known to.
  std::string imports;        // As "timm:", where the key's value is the name of a model to import.
  std::string importer;       // As "mmseg:", where a config of this trainer can itself be imported.
  std::string otherwise;      // What to do about a network that is not built in.
  std::string command;        // What trains with {config}, for plan try.
  std::map<std::string, std::string> weights;  // From names of checkpoints to what trains from {model}.
};

// How a config says what a parameter does, where that takes more than one value. {value} stands for the
// parameter's.
struct HandEdit {
  Strings said_by;  // Conditions, which all hold once the config says it.
  std::string change;
};

struct ConfigRule {
  std::map<std::string, Binding> settings;
  Strings parameters;  // The settings that a trainer offers to whichever network takes them.
  std::map<std::string, HandEdit> by_hand;  // By parameter.
  NetworkRule network;
  std::map<std::string, Strings> expects;  // What the keys that choose the network say, for this network.
  std::vector<Strings> recognised_by;      // A config is this trainer's if it has all the keys of any one.
  std::vector<Key> ignored;                // Keys that decide no memory, whatever they look like.
  std::vector<Key> unmodelled;             // Keys that do, whatever they look like.
  std::map<std::string, std::string> refused;  // Keys with which no verdict can be given, and why.
  std::string command;                         // The words that pick the command, for flags without any.
  std::string complete_with;    // Without this key a config is a fragment, and has no defaults.
  std::string total_in_name;    // What stands between the GPUs and each one's batch in a file's name.
  std::string override_form;    // How a script overrides the config that it names, as "--set KEY=VALUE".
  std::string scales_asked_by;  // The condition under which a script's test runs the config's scales.
  bool merges = false;          // As MMEngine does, even in a file that inherits nothing.
  bool whole_paths = false;     // No key leaves off the start of its path.
  bool name_selects_model = false;
  bool prints_flags = false;  // The keys are flags that can be typed without any file.
  bool list_needs_comma = false;
  bool rate_is_per_gpu = false;

  bool takes_images = true;  // Otherwise no key is taken for a size by its name alone.

  // Of a file whose trainer is not known. Nothing says whether its batch is each GPU's or the total,
  bool is_batch_unclaimed = false;
  std::optional<Location> batch_divided_at;  // or this line says that it is not each process's after all.
};

// The flag itself, or the whole of any other key.
std::string last_word(const std::string& key);
// The first choice in that, which is the one that plan writes and shows.
std::string usual_spelling(const std::string& key);
// Whether a key is one of a command line: a flag, NAME= or $1, perhaps after the words that pick its command.
bool is_command_key(const std::string& key);

// The settings a config can hold, beside a description's parameters.
const Strings& setting_names();

// Applies a `config` section on top of `rule`.
void read_config_rule(const Yaml& section, const Strings& parameter_names, ConfigRule& rule);

}  // namespace plan
