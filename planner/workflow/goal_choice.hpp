#pragma once

#include "solve/job.hpp"
#include "workflow/subject.hpp"

namespace plan {

// What the flags and the config amount to, before any GPU is known.
struct Intent {
  Mode mode = Mode::train;
  bool solves_scale = false;      // Rather than the batch.
  bool runs_test_scales = false;  // Rather than one input size.
};

Intent intent_of(const PlanQuestion& question, const Subject& subject);

Goal choose_goal(const PlanQuestion& question, const Subject& subject, const Intent& intent, const Job& job);

Extras choose_extras(const PlanQuestion& question);

// The size of the test images: as given, as the trainer has it, or else that of the input.
Size test_image(const SizeQuestion& sizes, const Trainer& trainer);

}  // namespace plan
