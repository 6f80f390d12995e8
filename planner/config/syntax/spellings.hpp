#pragma once

#include <map>
#include <optional>

#include "base/text.hpp"

// data/spellings.yaml: what a key or a command looks like, whoever's trainer it is for.
namespace plan {

struct SettingKind {
  std::string name;
  std::string decides;
  std::string option;  // The run option that stands for it, if any.
  Strings names;
  Strings neutral;
  std::map<std::string, std::string> numbered;
  bool takes_numbers = false;
  bool takes_sections = false;
  bool is_for_training = false;
};

enum class Stage { any, training, validation, testing };

// The flags by which a program is told how many of something there are.
struct CountFlags {
  Strings on_each_machine;
  Strings in_all;

  bool has(const std::string& flag) const {
    return has_item(on_each_machine, flag) || has_item(in_all, flag);
  }
};

// A program that starts a script once for each GPU.
struct KnownLauncher {
  Strings names;
  CountFlags processes;
  Strings machines;
  std::optional<int64_t> usual_processes;  // Nothing where that depends on the machine.
  CountFlags gpus;                         // Only a scheduler has these.

  bool is_scheduler() const { return !gpus.in_all.empty(); }
};

struct ShellSpellings {
  Strings shells;
  Strings interpreters;
  Strings wrappers;
  Strings utilities;
  Strings environment_setups;
  Strings outside_variables;
  Strings flag_variables;
  Strings config_flags;
  Strings override_flags;
};

struct BatchSpellings {
  Strings certain;
  Strings of_each_gpu;
  Strings of_all_gpus;
  Strings lightning_signs;
  Strings lightning_devices;
  Strings lightning_machines;
  std::string division;
};

struct Spellings {
  std::vector<SettingKind> kinds;
  Strings neutral;
  Strings attributes;
  std::map<std::string, Stage> stages;
  std::vector<KnownLauncher> launchers;
  ShellSpellings shell;
  BatchSpellings batch;
  Strings gpu_numbers;
  Strings gpu_counts;
  Strings layer_sections;
  Strings layer_keys;
  Strings learning_rates;
};
const Spellings& spellings();

const KnownLauncher* launcher_named(const std::string& word);  // Null for any other word.

// The last part of a key, as the table spells it.
std::string spelt_name(const std::string& key);

// By the last of its words that says.
Stage stage_of(const std::string& key);

}  // namespace plan
