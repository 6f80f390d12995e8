#pragma once

#include "solve/checker.hpp"

namespace plan {

// Solves the answer's own goal again under each remedy that the framework has, so that a figure quoted here
// is the one that plan gives with the remedy's flag. Those that reach the goal come first, the cheapest
// leading; then the rest by how much they gain. Remedies that gain nothing are left out.
std::vector<Remedy> advise(const Job& job, const Evidence& evidence);

}  // namespace plan
