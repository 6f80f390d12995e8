#pragma once

#include <functional>

#include "answer/budget.hpp"
#include "trial/allocations.hpp"

namespace plan {

// All that one process asked of one card in a launch, which can be replayed for any other budget.
struct Requests {
  CardLedger ledger;
  std::vector<SeenLayer> layers;
  std::vector<SeenEpoch> epochs;

  Allocations allocations() const { return {ledger, layers}; }
  // `bytes_at` gets the row of each request and the size that was asked for.
  Requests resized(const std::function<double(size_t, Bytes)>& bytes_at) const;
};

// Requests with each pass carried on to its end, where memory piles up in it.
class WholeRun {
 public:
  WholeRun(Requests requests, const Budget& budget);

  const Requests& requests() const { return requests_; }
  const Allocations& allocations() const { return allocations_; }
  const Findings& piles() const { return piles_; }

  bool has_room_for_tensors() const;
  bool passes() const { return passes_from(budget_.capacity(0)); }
  // What the allocator has to be left with the margin held back. Within half a percent, as for a description.
  Bytes least_capacity_bytes() const;
  std::optional<Replayed> replay(Bytes capacity_bytes) const;

 private:
  bool passes_from(Bytes capacity_bytes) const;  // At every budget of the margin above it.
  Bytes most_tensor_bytes() const;

  Requests requests_;
  Allocations allocations_;
  Budget budget_;
  Findings piles_;
};

}  // namespace plan
