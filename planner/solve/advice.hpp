#pragma once

#include "solve/result.hpp"

namespace plan {

// What the user would like to run.
struct Goal {
  int64_t batch = 1;
  Size input;
  std::optional<Size> image;  // For test scales, with `scale`.
  double scale = 1;
};

// Solves again under each remedy that the framework has. Those that reach the goal come first, the cheapest
// leading; then the rest by how much they gain. Remedies that gain nothing are left out.
std::vector<Remedy> advise(const Job& job, const Goal& goal);

}  // namespace plan
