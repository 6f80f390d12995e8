#pragma once

#include "solve/job.hpp"
#include "workflow/resolve/model_and_config.hpp"

namespace plan {

// What the flags and the config amount to, before any GPU is known.
struct GoalOutline {
  Mode mode = Mode::train;
  bool solves_scale = false;      // Rather than the batch.
  bool runs_test_scales = false;  // Rather than one input size.
};

GoalOutline outline_goal(const PlanQuestion& question, const ModelAndConfig& loaded);

Goal choose_goal(const PlanQuestion& question, const ModelAndConfig& loaded, const GoalOutline& outline,
                 const Job& job);

Extras choose_extras(const PlanQuestion& question);

// Throws InputError where they allow no batch.
BatchLimits batch_limits(const SizeQuestion& sizes, int64_t least_chunk);

// The size of the test images: as given, as the trainer has it, or else that of the input.
Size test_image(const SizeQuestion& sizes, const Trainer& trainer);

}  // namespace plan
