#pragma once

#include "solve/search/fitter.hpp"

// A window that slides over each test image, for trainers that can do that.
namespace plan {

// The same job with a square window of this side. The trainer must name its parameter for one.
Job with_window(const Job& job, int64_t side);

// The side of the largest window with which all the candidates fit, to within an eighth. Nothing where the
// trainer has none.
std::optional<int64_t> largest_window(const Job& job, const TestScales& goal);

}  // namespace plan
