#pragma once

#include "answer/findings/trial.hpp"
#include "trial/allocations.hpp"

namespace plan {

// A pile shows in the batches after the first, which sets things up, and it takes three of those to be sure.
inline constexpr int64_t kLeastBatchesForPile = 4;

struct WholePasses {
  std::vector<LedgerRow> rows;  // With those that the unseen batches would have added.
  Findings piles;               // A PileProjected for each loop.
};

// Carries each pass that was cut short, and in which memory piles up, on to its end. A pile is what each
// batch keeps, or a tensor that each batch joins its result to. Nothing where no pass would add
// `least_bytes`.
std::optional<WholePasses> with_whole_passes(const CardLedger& ledger, const Allocations& allocations,
                                             const std::vector<SeenEpoch>& epochs, Bytes least_bytes);

}  // namespace plan
