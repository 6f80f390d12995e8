#pragma once

#include <map>
#include <variant>

#include "answer/budget.hpp"
#include "answer/goal.hpp"
#include "card/card_request.hpp"
#include "schedule/framework.hpp"

// What a user asks, with every value parsed. An empty path or list, like an empty optional, was not given.
namespace plan {

using Assignments = std::map<std::string, std::string>;

enum class PlanCommand { solve, estimate, check, measure };

enum class SolveFor { batch, scale, both };
PLAN_ENUM_NAMES(SolveFor, "batch", "scale", "both")

// The network, and the config of the program that trains it.
struct ModelQuestion {
  std::string model;  // Recognised from the config where it is not given, as is the trainer.
  std::string trainer;
  Assignments parameters;
  std::string config;
  Assignments bindings;  // From a setting to its key in the config.
};

// Profiles and named cards add up. With neither, the visible GPUs are meant.
struct GpuQuestion {
  Strings profiles;
  std::vector<CardRequest> cards;
  std::vector<CardRequest> compared;  // The question is asked of each of these by itself.
  std::vector<int> devices;           // All of them when it is empty.
  bool under_wsl = false;             // For the named cards.
};

// What is given about the run, and what is to be found.
struct SizeQuestion {
  std::optional<Mode> mode;
  std::optional<SolveFor> solve_for;
  std::optional<int64_t> batch;
  std::vector<int64_t> chunks;
  std::optional<Size> input;
  std::optional<Size> image;
  std::vector<double> scales;
  std::optional<int64_t> max_batch;
  std::optional<int64_t> multiple_of;
  std::optional<Preference> prefers;
};

struct BudgetQuestion {
  Allowance allowance;
  std::vector<Observation> observations;
};

struct WriteQuestion {
  std::string output;  // The corrected config, a plan file, or for `measure` the profile.
  bool in_place = false;
  bool rescale = false;
  std::string html;

  bool writes_config() const { return in_place || !output.empty(); }
};

struct PlanQuestion {
  PlanCommand command = PlanCommand::solve;
  ModelQuestion network;
  GpuQuestion gpus;
  SizeQuestion sizes;
  std::optional<Framework> framework;
  RunChoices run;
  BudgetQuestion budget;
  WriteQuestion writes;
  Strings ignored;  // Keys and variables that the user says decide no memory.

  std::string cudnn;  // A library, a folder or "none".
  std::string python;
  bool no_measure = false;
  bool rehearses_anywhere = false;  // In memory that is shared with the host too.
  bool no_cache = false;
  bool allows_network = false;
  AdviceWanted advice = AdviceWanted::when_short;
  bool lists_engines = false;
  bool wants_every_figure = false;  // Even those that only the JSON has.
};

// A network that is built from a config has that config, unless another is named.
PlanQuestion with_implied_config(PlanQuestion question);

struct TryQuestion {
  PlanQuestion plan;  // With no model, and nothing on how it runs.
  Strings command;
  int64_t epoch_batches = 4;
  int64_t time_limit_seconds = 900;
};

struct ExplainQuestion {
  std::string log = "-";
  // These two only fill in the command that is suggested.
  std::string model;
  std::string config;
};

struct ImportQuestion {
  std::string source;
  Assignments parameters;
  std::optional<Size> input;
  std::string python;
  std::string output;
  bool no_cache = false;
  bool allows_network = false;
};

struct ListGpus {};
struct ListModels {};

using Question =
    std::variant<PlanQuestion, TryQuestion, ExplainQuestion, ImportQuestion, ListGpus, ListModels>;

}  // namespace plan
