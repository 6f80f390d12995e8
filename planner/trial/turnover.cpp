#include "trial/turnover.hpp"

namespace plan {
namespace {

// These are made once, in whichever batch the optimizer first steps.
bool is_state(const Allocation& block) {
  return block.category == Category::weights || block.category == Category::optimizer;
}

}  // namespace

Turnover turnover_of(const CardLedger& ledger, const Allocations& allocations, size_t begin, size_t end) {
  Turnover turnover{.begin = begin, .end = end};
  std::multimap<Bytes, size_t> survivors;
  std::vector<size_t> frees;
  for (size_t at = begin; at < end; ++at) {
    const LedgerRow::Kind kind = ledger.rows[at].kind;
    if ((kind != LedgerRow::Kind::allocate && kind != LedgerRow::Kind::free) || is_state(allocations.at(at)))
      continue;
    const Allocation& block = allocations.at(at);
    if (kind == LedgerRow::Kind::allocate && block.freed_at >= end) {
      survivors.emplace(block.bytes, at);
      turnover.net_bytes += block.bytes;
    } else if (kind == LedgerRow::Kind::free && block.allocated_at < begin) {
      frees.push_back(at);
      turnover.net_bytes -= block.bytes;
    }
  }
  // Equal sizes are paired first, and then each of the rest with the nearest.
  for (const bool needs_equal : {true, false}) {
    for (const size_t at : frees) {
      if (turnover.replacements.contains(at) || survivors.empty()) continue;
      const Bytes bytes = allocations.at(at).bytes;
      auto nearest = survivors.lower_bound(bytes);
      if (nearest == survivors.end() ||
          (nearest != survivors.begin() && bytes - std::prev(nearest)->first < nearest->first - bytes))
        --nearest;
      if (needs_equal && nearest->first != bytes) continue;
      turnover.replacements[at] = nearest->second;
      if (nearest->first > bytes) turnover.growth_bytes[nearest->second] = nearest->first - bytes;
      survivors.erase(nearest);
    }
  }
  for (const auto& [bytes, at] : survivors) turnover.kept.push_back(at);
  return turnover;
}

}  // namespace plan
