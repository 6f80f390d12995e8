#pragma once

#include "solve/search/fitter.hpp"
#include "solve/step_timer.hpp"

// Searches that go by the time of a step, among the teams that the search for a batch knows. Of equal
// answers, the one on the most GPUs is taken.
namespace plan {

// The same batch on the same GPUs with more images a second than `wanted_rate`, by the room for its tensors.
std::optional<Placement> faster_chunks(Fitter& fitter, StepTimer& timer, const Placement& placement,
                                       double wanted_rate);

// As a SplitBatch asks.
std::optional<Placement> best_split(Fitter& fitter, Size input, int64_t total, Preference prefers);

// The largest batch, or that of the most images a second. Even then some GPU takes all that it can: which
// smaller batch is faster on one card, no estimate can say.
std::optional<Placement> best_batch(Fitter& fitter, Size input, const BatchLimits& limits,
                                    Preference prefers);

// One with more images a second than `wanted_rate` that needs no more memory than `fitting` shows each GPU to
// have. It replays nothing and takes the first that it finds, so `best_batch` may find a still faster one.
std::optional<Placement> faster_within(StepTimer& timer, const Placement& fitting, const BatchLimits& limits,
                                       double wanted_rate);

}  // namespace plan
