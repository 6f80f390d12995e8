#pragma once

#include "solve/fitter.hpp"

namespace plan {

// The legal input whose longer side is the rule's `index`th, in the proportions of `like`.
Size input_at(const SizeRule& rule, Size like, int64_t index);

// The largest legal input, in the proportions of `like`, at which this total batch fits.
std::optional<Placement> largest_input(Fitter& fitter, Size like, int64_t total);

struct FrontierPoint {
  Size input;
  int64_t batch = 0;
};
// The largest batch at sizes from a quarter of `like` up to the largest that the least batch allows.
std::vector<FrontierPoint> frontier(Fitter& fitter, Size like, int64_t least_total);

// Test scales run in turn on the first GPU.
Placement test_placement(const Job& job, Size image, const std::vector<double>& scales, int64_t batch);

// The candidates that fit when run in turn, in their own order. None if a scale the trainer requires does not
// fit.
std::vector<double> fitting_scales(Fitter& fitter, Size image, std::vector<double> candidates, int64_t batch);

struct LargestScale {
  std::optional<double> scale;
  bool unbounded = false;  // Tiling makes memory independent of the scale.
};
// In whole pixels, or in hundredths for a multiplier. It runs after those of `earlier` that are smaller,
// since they leave holes, and stays under `below`.
LargestScale largest_scale(Fitter& fitter, Size image, int64_t batch, const std::vector<double>& earlier = {},
                           std::optional<double> below = std::nullopt);

}  // namespace plan
