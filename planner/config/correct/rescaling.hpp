#pragma once

#include "answer/findings/writing.hpp"
#include "config/bind/bound_config.hpp"
#include "config/correct/planned.hpp"
#include "model/trainer/trainer.hpp"

// The learning rate and the schedule for a changed batch.
namespace plan {

// The config's batch, or else the one the trainer was written for. `config` may be null.
std::optional<int64_t> usual_batch(const Trainer& trainer, const BoundConfig* config, int gpus);

double rescaled_rate(const BatchChange& change, double rate);
double rescaled_iterations(const BatchChange& change, double iterations);
// The old batch is not the config's own, so it does not change when that is written.
bool is_stated_apart(const BatchChange& change);

// Nothing when the plan is not for training, or keeps the usual batch.
std::optional<BatchChange> batch_change(const Trainer& trainer, const BoundConfig* config,
                                        const Planned& planned, bool passes_are_given);

// Those of `learning_rate` or `schedule`, or else the trainer's fall-back.
Entries entries_to_rescale(const BoundConfig& config, const std::string& setting);

// The rule's figures, and whether they are `written`. Nothing where there is no rate or schedule to move.
std::optional<Finding> batch_change_note(const Trainer& trainer, const BoundConfig* config,
                                         const BatchChange& change, bool written);

}  // namespace plan
