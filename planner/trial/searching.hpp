#pragma once

#include "model/trainer/trainer.hpp"
#include "trial/attempts.hpp"
#include "trial/probing.hpp"

namespace plan {

// What a search has learnt about the command, whatever the card. The next search starts from what this
// forecasts, but only its own launches decide what fits.
struct SearchLessons {
  std::vector<Attempt> fitting;  // In rising order; empty before the first search.
  Ladder ladder;
};

struct SearchResult {
  Attempt best;  // The largest that fits, or else the smallest that does not.
  std::optional<CostLine> cost;
  std::optional<NextBatch> next_batch;
};

// Both throw InputError where memory does not follow the value, and what Attempts throws.
SearchResult search_batch(const TrialJob& job, Attempts& attempts, const Setting& given,
                          const BatchLimits& limits, SearchLessons& lessons);
SearchResult search_side(const TrialJob& job, Attempts& attempts, const Setting& given, Size like,
                         const SizeRule& sizes, SearchLessons& lessons);

}  // namespace plan
