#pragma once

#include <map>

#include "config/syntax/config.hpp"

// data/spellings.yaml: what a key looks like, whoever's trainer it is for.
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

struct Spellings {
  std::vector<SettingKind> kinds;
  Strings neutral;
  Strings attributes;
  std::map<std::string, Stage> stages;
  std::map<std::string, int> launchers;
  Strings process_flags;
  Strings gpu_numbers;
  Strings gpu_counts;
  Strings layer_sections;
  Strings layer_keys;
  Strings learning_rates;
};
const Spellings& spellings();

// The last part of a key, as the table spells it.
std::string spelt_name(const std::string& key);
// Null where the entry looks like nothing that decides memory.
const SettingKind* kind_of(const Config& config, const Entry& entry);
// `kind` may be null.
bool is_neutral(const Literal& value, const SettingKind* kind);
// Recurrent and linear layers have an `input_size` too, which is no size of an image.
bool is_width_of_layer(const Config& config, const Entry& entry);

// By the last of its words that says.
Stage stage_of(const std::string& key);

}  // namespace plan
