#pragma once

#include "answer/answer.hpp"
#include "config/syntax/change.hpp"
#include "device/visible.hpp"
#include "explain/diagnosis.hpp"
#include "model/description.hpp"
#include "rehearse/rehearsal.hpp"
#include "trial/facts.hpp"
#include "workflow/question.hpp"

namespace plan {

enum class Ending { done, does_not_fit, bad_input, machine_failed, not_established };

struct WrittenFile {
  std::string path;
  std::string backup;  // Of what was there before; empty if nothing was.
};

// What a plan means for the user's config.
struct ConfigChanges {
  std::vector<Change> changes;
  std::string diff;
  std::string flags;  // For a trainer that is driven by flags.
  Findings findings;
};

// Why a plan is for its framework.
struct FrameworkReason {
  enum class Kind {
    asked,
    trainers_own,
    installed,
    newest,
    pinned,
    pin_lacks_card,
    pin_lacks_option,
    for_profile,
    commands_own
  };
  Kind kind = Kind::asked;
  std::string passed_over;  // The framework that would have come first.
  std::string card;
};

// How test images are run.
struct TestPremise {
  Size image;
  int64_t passes = 1;
  bool keeps_passes = false;
  std::optional<Size> validation_input;  // Set where they are run to validate a training.
};

// What the plan takes the job to be, beyond the options of its run.
struct Premises {
  FrameworkReason framework;
  std::string trainer;                             // Empty for a description that has its own rules, or none.
  std::string assumed_loss;                        // Empty unless an importer had to choose it.
  std::vector<std::vector<int64_t>> input_shapes;  // On the first GPU.
  bool input_is_fixed = false;
  std::map<std::string, std::string> parameters;
  std::optional<TestPremise> test;
  std::string total_batch_key;      // Set where no trainer says whether it counts all the GPUs' images.
  std::optional<GuardFacts> guard;  // Under which the user's code ran, if any did.
};

// The answer, and what was learnt and done around it.
struct PlanOutcome {
  const Answer answer;
  PlanCommand command = PlanCommand::solve;
  Premises premises;
  std::optional<TrialFacts> trial;  // Where the answer comes from the user's own command.
  // For CUDA_VISIBLE_DEVICES; empty where all are used, or the trainer lists them.
  std::string visible_devices;
  std::vector<Rehearsal> rehearsals;  // One for each of the answer's GPUs, or none.

  ConfigChanges config;
  std::optional<WrittenFile> output;
  std::optional<WrittenFile> page;

  Findings findings() const;  // The answer's, and then those of the correction.
};

// With no GPU to plan for: one outcome for each of a few common cards, and the findings that need no GPU.
struct Survey {
  std::string why_no_gpu;
  Ruling ruling;
  std::vector<PlanOutcome> cards;

  // With no fault and no doubt, a survey only informs.
  std::optional<Verdict> verdict() const {
    return ruling.verdict == Verdict::fits ? std::nullopt : std::optional(ruling.verdict);
  }
};

struct ComparedCard {
  std::string name;  // With its count, or its free memory, where one was given.
  PlanOutcome outcome;
};

// One question, answered for each of the cards that the user has named.
struct Comparison {
  std::vector<ComparedCard> cards;
  std::optional<WrittenFile> page;

  // The least good of the cards', so that exit 0 never stands beside a card on which the job fails.
  Verdict verdict() const;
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

using Outcome =
    std::variant<PlanOutcome, Survey, Comparison, Refusal, Diagnosis, ImportOutcome, VisibleGpus, ModelList>;

Ending ending_of(const Outcome& outcome);

}  // namespace plan
