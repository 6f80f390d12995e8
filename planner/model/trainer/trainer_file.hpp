#pragma once

#include "model/trainer/trainer.hpp"

namespace plan {

// A trainer on its own, without a network: one of models/trainers, or a user's file like them.
struct TrainerFile {
  std::string name;
  std::string about;
  std::string file;  // Empty for a built-in one.
  std::string digest;
  Yaml sections;

  ConfigRule config_rule() const;
};

const std::vector<TrainerFile>& builtin_trainers();
Strings builtin_trainer_names();

// `source` is a built-in name, or else a file relative to `folder`. Throws InputError.
TrainerFile load_trainer(const std::string& source, const std::string& folder = "");

// Both descriptions and trainers start with their format. Throws InputError.
void require_known_format(const Yaml& root, std::string_view kind);

}  // namespace plan
