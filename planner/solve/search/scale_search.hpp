#pragma once

#include "answer/answer.hpp"
#include "solve/search/fitter.hpp"

namespace plan {

// The legal input whose height or width, whichever is longer, is the rule's `index`th, in the proportions of
// `like`.
Size input_at(const SizeRule& rule, Size like, int64_t index);

// The largest legal input, in the proportions of `like`, at which this total batch fits. With `chunks`, the
// first GPUs take exactly those.
std::optional<Placement> largest_input(Fitter& fitter, Size like, int64_t total,
                                       const std::vector<int64_t>& chunks = {});

// The candidates that fit when run in turn, in their own order; the largest of them where the trainer takes
// one. None if a scale that the trainer requires does not fit.
std::vector<double> fitting_scales(Fitter& fitter, const TestScales& goal);

// In whole pixels, or in hundredths for a multiplier. It runs after those of `kept` that are smaller, since
// they leave holes, and stays under the first candidate that was dropped. Where the framework lets autotuning
// fail outright, it also stops short of that risk.
LargestScale largest_scale(const Job& job, Schedules& schedules, const TestScales& goal,
                           const std::vector<double>& kept);

}  // namespace plan
