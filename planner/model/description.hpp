#pragma once

#include "model/trainer/trainer_file.hpp"

namespace plan {

// A network and its trainer, as read from YAML, before any parameter is chosen.
struct Description {
  std::string name;
  std::string about;
  std::string trainer;       // The name of the one that it runs under, if any.
  std::string assumed_loss;  // Set where an importer had to choose the loss.
  std::string built_from;    // Set where it was imported from a config: the digest of that config's network.
  bool is_builtin = false;
  std::string digest;    // Of its text and all that it includes.
  Strings files;         // Those on disk that it was read from.
  Variables parameters;  // The defaults.
  bool asks_about_autocast = false;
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
    bool is_trainers = false;  // It came from a trainer's file.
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

// The same network under another trainer. The description keeps its sizes, and whatever else the trainer is
// silent on, but for its config.
std::shared_ptr<const Description> under_trainer(const Description& description, const TrainerFile& trainer);

// A parameter's value as --set takes it.
std::string parameter_text(const Value& value);

// `overrides` sets parameters, by name, with text as the user typed it.
Model instantiate(const std::shared_ptr<const Description>& description,
                  const std::map<std::string, std::string>& overrides = {});

}  // namespace plan
