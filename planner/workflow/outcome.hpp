#pragma once

#include "answer/answer.hpp"
#include "config/syntax/change.hpp"
#include "device/visible.hpp"
#include "explain/diagnosis.hpp"
#include "model/description.hpp"
#include "rehearse/rehearsal.hpp"
#include "trial/facts.hpp"

namespace plan {

enum class Ending { done, does_not_fit, bad_input, machine_failed };

struct WrittenFile {
  std::string path;
  std::string backup;  // Of what was there before; empty if nothing was.
};

// What a plan means for the user's config.
struct ConfigChanges {
  std::vector<Change> changes;
  std::string diff;
  std::string flags;  // For a trainer that is driven by flags.
};

// What the plan takes the job to be, beyond the options of its run.
struct Premises {
  std::string trainer;                             // Empty for a description that has its own rules, or none.
  std::string assumed_loss;                        // Empty unless an importer had to choose it.
  std::vector<std::vector<int64_t>> input_shapes;  // On the first GPU.
  std::map<std::string, std::string> parameters;
  std::string test;                 // How test images are run, if any are.
  std::string batch;                // What the config's batch is taken to count, where no trainer says.
  std::optional<GuardFacts> guard;  // Under which the user's code ran, if any did.
};

// The solver's answer, and what was learnt and done around it.
struct PlanOutcome {
  const Answer answer;
  std::string framework_reason;
  Premises premises;
  std::optional<TrialFacts> trial;  // Where the answer comes from the user's own command.
  // For CUDA_VISIBLE_DEVICES; empty where all are used, or the trainer lists them.
  std::string visible_devices;
  std::vector<Rehearsal> rehearsals;  // One for each of the answer's GPUs, or none.
  Findings findings;                  // The answer's among them.
  bool fits = false;  // The answer does, and neither the card nor the rest of the config objects.
  ConfigChanges config;
  std::optional<WrittenFile> output;
  std::optional<WrittenFile> page;
  Ending ending = Ending::done;
  Strings errors;  // Why it ended in bad input or a failure, although there is an answer to show.
};

// With no GPU to plan for: one outcome for each of a few common cards, and the findings that need no GPU.
struct Survey {
  std::string why_no_gpu;
  Findings findings;
  std::vector<PlanOutcome> cards;
};

// The config builds another network, so it gets no verdict.
struct Refusal {
  Finding finding;
};

struct ImportOutcome {
  std::string description;
  int64_t parameter_count = 0;
  GuardFacts guard;
  std::optional<WrittenFile> output;
  Findings findings;
};

struct ModelList {
  std::vector<Model> models;
  std::vector<TrainerFile> trainers;
};

using Outcome = std::variant<PlanOutcome, Survey, Refusal, Diagnosis, ImportOutcome, VisibleGpus, ModelList>;

Ending ending_of(const Outcome& outcome);

}  // namespace plan
