#pragma once

#include "model/trainer/trainer.hpp"
#include "trial/attempts.hpp"

namespace plan {

struct SearchResult {
  Attempt best;  // The largest that fits, or else the smallest that does not.
  std::optional<CostLine> cost;
  std::optional<NextBatch> next_batch;
};

// Both throw InputError where memory does not follow the value, and what Attempts throws.
SearchResult search_batch(const TrialJob& job, Attempts& attempts, const Setting& given,
                          const BatchLimits& limits);
SearchResult search_side(const TrialJob& job, Attempts& attempts, const Setting& given, Size like,
                         const SizeRule& sizes);

}  // namespace plan
