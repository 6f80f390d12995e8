#pragma once

#include "answer/answer.hpp"
#include "config/bind/bound_config.hpp"
#include "model/trainer/trainer.hpp"

// The linear rule: the learning rate follows the batch, and a schedule counted in iterations goes the other
// way.
namespace plan {

// The config's batch, or else the one the trainer was written for. `config` may be null.
std::optional<int64_t> usual_batch(const Trainer& trainer, const BoundConfig* config, int gpus);

struct BatchChange {
  int64_t old_batch = 0;
  int64_t new_batch = 0;
  int64_t old_passes = 1;  // For each optimizer step. The rate follows them, and iterations do not.
  int64_t new_passes = 1;
  double rate_factor = 1;
  std::string old_batch_source;  // Where that figure comes from, as a phrase; empty if it is plain.
  bool is_stated_apart = false;  // It is not the config's batch, so it does not change when that is written.

  double rescaled_rate(double rate) const;
  double rescaled_iterations(double iterations) const;
};

// Nothing when the answer is not for training, or keeps the usual batch.
std::optional<BatchChange> batch_change(const Trainer& trainer, const BoundConfig* config,
                                        const Answer& answer, bool passes_are_given);

// Those of `learning_rate` or `schedule`, or else the trainer's fall-back.
Entries entries_to_rescale(const BoundConfig& config, const std::string& setting);

// Says that a changed batch changes training, with the rule's figures, and whether they are `written`.
Finding batch_change_note(const Trainer& trainer, const BoundConfig* config, const BatchChange& change,
                          bool written);

}  // namespace plan
