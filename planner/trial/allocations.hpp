#pragma once

#include "card/card.hpp"
#include "trial/hook_report.hpp"

namespace plan {

// One block of a ledger, with what it turned out to be for.
struct Allocation {
  Bytes bytes = 0;
  int stream = 0;
  Category category = Category::weights;
  bool is_workspace = false;  // cuDNN's: with less room, it would take an engine that needs less.
  bool is_trial = false;      // The buffer of cuDNN's algorithm search.
  size_t allocated_at = 0;    // A row.
  size_t freed_at = 0;        // A row, or the number of rows.
};

// For each row that allocates or frees, its block.
class Allocations {
 public:
  Allocations(const CardLedger& ledger, const std::vector<SeenLayer>& layers);

  size_t size() const { return blocks_.size(); }
  size_t index_at(size_t row) const { return indices_[row]; }
  const Allocation& at(size_t row) const { return blocks_[indices_[row]]; }
  void leave_out(size_t row) { blocks_[indices_[row]].is_trial = true; }  // Of what counts as in use.

 private:
  std::vector<Allocation> blocks_;
  std::vector<size_t> indices_;
};

struct Replayed {
  Bytes reserved_bytes = 0;          // At the most.
  std::vector<size_t> refused_rows;  // Workspaces that cuDNN had to do without.
};

// The same requests on a card that has another capacity for the allocator. Nothing where they do not get
// through.
std::optional<Replayed> replay_at(const CardLedger& ledger, const Allocations& allocations,
                                  Bytes capacity_bytes, WhenFull when_full);

// Whether the run went on after a refusal, with an engine that has less workspace.
bool has_fallen_back(const CardLedger& ledger, const Allocations& allocations);

}  // namespace plan
