#include "trial/allocations.hpp"

#include "memory/replay.hpp"

namespace plan {
namespace {

using RowKind = LedgerRow::Kind;

// Until a role says better.
Category usual_category(Phase phase) {
  switch (phase) {
    case Phase::setup: return Category::weights;
    case Phase::backward: return Category::gradients;
    case Phase::optimizer: return Category::scratch;
    default: return Category::activations;
  }
}

// The allocator gives its cache back of its own accord only when a new segment would pass its limit.
bool was_forced_to_release(const CardLedger& ledger, size_t row, Bytes reserved_bytes) {
  while (row < ledger.rows.size() && ledger.rows[row].kind == RowKind::release) ++row;
  if (row == ledger.rows.size()) return false;
  const LedgerRow& next = ledger.rows[row];
  return next.kind == RowKind::refusal ||
         (next.kind == RowKind::reserve && reserved_bytes + next.values[0] > ledger.limit_bytes);
}

}  // namespace

Allocations::Allocations(const CardLedger& ledger, const std::vector<SeenLayer>& layers)
    : indices_(ledger.rows.size()) {
  std::unordered_map<int64_t, size_t> live;
  std::map<int64_t, int> streams;
  Phase phase = Phase::setup;
  bool is_in_convolution = false;
  bool is_after_blas_mark = false;
  size_t newest = SIZE_MAX;  // While nothing else has been allocated or freed since.
  size_t last_workspace = SIZE_MAX;
  for (size_t at = 0; at < ledger.rows.size(); ++at) {
    const auto& [kind, values] = ledger.rows[at];
    if (kind == RowKind::allocate) {
      newest = indices_[at] = live[values[0]] = blocks_.size();
      blocks_.push_back({.bytes = round_up(values[1], CachingAllocator::kRoundingBytes),
                         .stream = streams.try_emplace(values[2], std::ssize(streams)).first->second,
                         .category = usual_category(phase),
                         .allocated_at = at,
                         .freed_at = ledger.rows.size()});
    } else if (kind == RowKind::free) {
      // One from before the record began counts for nothing.
      if (live.try_emplace(values[0], blocks_.size()).second) blocks_.emplace_back();
      const size_t index = indices_[at] = live[values[0]];
      Allocation& block = blocks_[index];
      live.erase(values[0]);
      block.freed_at = at;
      block.is_workspace = index == newest && is_in_convolution;
      if (index == newest) block.category = Category::scratch;
      if (block.is_workspace || is_after_blas_mark) block.category = Category::workspace;
      if (block.is_workspace && last_workspace + 1 == index && index > 0)
        blocks_[last_workspace].is_trial = true;
      last_workspace = block.is_workspace ? index : SIZE_MAX;
      newest = SIZE_MAX;
    } else if (kind == RowKind::role) {
      for (size_t i = 1; i < values.size(); ++i) {
        if (live.contains(values[i])) blocks_[live[values[i]]].category = static_cast<Category>(values[0]);
      }
    } else if (kind == RowKind::enter || kind == RowKind::differentiate || kind == RowKind::leave) {
      is_in_convolution = kind != RowKind::leave && layers.at(values[0]).is_convolution;
    } else if (kind == RowKind::convolve) {
      is_in_convolution = values[0] != 0;
    } else if (kind == RowKind::phase) {
      phase = static_cast<Phase>(values[0]);
    }
    is_after_blas_mark = is_after_blas_mark || kind == RowKind::blas;
  }
}

bool has_fallen_back(const CardLedger& ledger, const Allocations& allocations) {
  bool was_refused = false;
  for (size_t at = 0; at < ledger.rows.size(); ++at) {
    const RowKind kind = ledger.rows[at].kind;
    if (kind == RowKind::allocate && was_refused && !allocations.at(at).is_trial) return true;
    was_refused = kind == RowKind::refusal || (was_refused && kind != RowKind::allocate);
  }
  return false;
}

std::optional<Replayed> replay_at(const CardLedger& ledger, const Allocations& allocations,
                                  Bytes capacity_bytes, WhenFull when_full) {
  PaperDevice device(capacity_bytes);
  CachingAllocator allocator(
      device, {.expandable = ledger.is_expandable, .is_refused_when_full = when_full != WhenFull::overruns});
  std::vector<CachingAllocator::BlockId> ids(allocations.size(), CachingAllocator::kNoBlock);
  Bytes reserved_bytes = 0;  // In the launch.
  Replayed replayed;
  for (size_t at = 0; at < ledger.rows.size(); ++at) {
    const auto& [kind, values] = ledger.rows[at];
    if (kind == RowKind::allocate) {
      const Allocation& block = allocations.at(at);
      const auto id = ids[allocations.index_at(at)] = allocator.allocate(block.bytes, block.stream);
      const bool can_be_smaller = when_full == WhenFull::recovers ? block.is_workspace : block.is_trial;
      if (id == CachingAllocator::kNoBlock && !can_be_smaller) return std::nullopt;
      if (id == CachingAllocator::kNoBlock) replayed.refused_rows.push_back(at);
      replayed.reserved_bytes = std::max(replayed.reserved_bytes, allocator.reserved_bytes());
    } else if (kind == RowKind::free && ids[allocations.index_at(at)] != CachingAllocator::kNoBlock) {
      allocator.free(ids[allocations.index_at(at)]);
    } else if (kind == RowKind::reserve) {
      reserved_bytes += values[0];
    } else if (kind == RowKind::release) {
      const bool is_first = ledger.rows[at - 1].kind != RowKind::release;
      if (is_first && !was_forced_to_release(ledger, at, reserved_bytes)) allocator.empty_cache();
      reserved_bytes -= values[0];
    }
  }
  return replayed;
}

}  // namespace plan
