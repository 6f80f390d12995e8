#pragma once

#include "card/card.hpp"

namespace plan {

struct Margin {
  double fraction = 0.05;  // docs/accuracy.md has the evidence.
  std::optional<Bytes> bytes;

  Bytes of(Bytes budget) const { return bytes.value_or(scaled_by(budget, fraction)); }
};

// Memory outside the allocator, when the user states it or it is fitted to what they observed.
struct Overhead {
  Bytes fixed_bytes = 0;
  Bytes per_image_bytes = 0;
};

// What the user says about the memory that a job may use.
struct Allowance {
  Margin margin;
  std::optional<Overhead> overhead;
  std::optional<Bytes> allocator_limit_bytes;
};

// What nvidia-smi showed on the first GPU at a total batch.
struct Observation {
  int64_t batch = 0;
  Bytes bytes = 0;
};

// What one GPU has to give.
struct Budget {
  // A placement fits when it passes at this many evenly spaced budgets: one replay at the low end can pass by
  // luck.
  static constexpr int kSteps = 5;

  Bytes bytes = 0;  // Free memory, or the allocator's limit where that binds.
  Bytes margin_bytes = 0;
  Bytes context_bytes = 0;
  Bytes outside_bytes = 0;  // Free, but beyond the allocator's limit.
  bool includes_context = true;
  WhenFull when_full = WhenFull::recovers;

  // What the allocator may take, from step 0 with the whole margin held back to the last step with none.
  Bytes capacity(int step) const {
    return bytes - (includes_context ? context_bytes : 0) - margin_bytes * (kSteps - 1 - step) / (kSteps - 1);
  }
  bool operator==(const Budget&) const = default;
};

// What decides the memory that a process takes on one GPU outside its allocator.
struct ContextFacts {
  const Behaviours& behaviours;
  int64_t chunk = 0;
  bool uses_nccl = false;
  bool is_estimated = true;  // Not where the process itself sees all of it.
  Bytes seen_bytes = 0;      // What that process found gone.
};

Budget budget_of(const Gpu& gpu, const Allowance& allowance, const ContextFacts& facts);

}  // namespace plan
