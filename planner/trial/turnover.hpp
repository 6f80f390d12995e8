#pragma once

#include <map>

#include "trial/allocations.hpp"

namespace plan {

// What one batch of a pass leaves behind, compared with the batch before it. Blocks are named by the row that
// allocates them.
struct Turnover {
  size_t begin = 0;  // Its rows.
  size_t end = 0;

  // By the row that frees an older block: the one that takes its place, as the next output does the last.
  std::map<size_t, size_t> replacements;
  std::vector<size_t> kept;              // They take the place of none.
  std::map<size_t, Bytes> growth_bytes;  // Of the replacements that are larger than what they replace.
  Bytes net_bytes = 0;
};

Turnover turnover_of(const CardLedger& ledger, const Allocations& allocations, size_t begin, size_t end);

}  // namespace plan
