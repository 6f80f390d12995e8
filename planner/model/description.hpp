#pragma once

#include "model/trainer.hpp"

namespace plan {

// A network and its trainer, as read from YAML, before any parameter is chosen.
struct Description {
  std::string name;
  std::string about;
  size_t digest = 0;     // Of its text and all that it includes.
  Strings files;         // Those on disk that it was read from.
  Variables parameters;  // The defaults.
  std::map<std::string, Block, std::less<>> blocks;
  std::vector<Block> inputs;  // Formulas, each named as its variable.
  std::vector<Block> targets;
  std::optional<Block> weights;
  std::optional<Block> network;
  std::optional<Block> loss;
  std::optional<Block> test;

  struct TrainerSection {
    std::optional<Block> condition;
    Yaml keys;
  };
  std::vector<TrainerSection> trainer_sections;  // Later ones override earlier ones.
};

struct RecentGraphs;

// A description with its parameters chosen.
struct Model {
  std::shared_ptr<const Description> description;
  Variables parameters;
  Trainer trainer;
  std::shared_ptr<RecentGraphs> recent_graphs;  // Shared by its copies, so the parameters must not change.
};

Strings builtin_models();
std::shared_ptr<const Description> load_builtin(const std::string& name);

// `source` is a file, or else a built-in name with or without ".yaml".
std::shared_ptr<const Description> load_description(const std::string& source);
std::shared_ptr<const Description> parse_description(const std::string& text, const std::string& file);

// `overrides` sets parameters, by name, with text as the user typed it.
Model instantiate(const std::shared_ptr<const Description>& description,
                  const std::map<std::string, std::string>& overrides = {});

}  // namespace plan
