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

  static Budget of(const Gpu& gpu, Bytes context_bytes, const Margin& margin,
                   std::optional<Bytes> allocator_limit_bytes) {
    Budget budget{.bytes = gpu.free_bytes, .context_bytes = context_bytes};
    const Bytes room = gpu.free_bytes - context_bytes;
    if (allocator_limit_bytes && *allocator_limit_bytes < room) {
      budget.bytes = *allocator_limit_bytes;
      budget.outside_bytes = room - budget.bytes;
      budget.includes_context = false;
    }
    budget.margin_bytes = margin.of(budget.bytes);
    budget.when_full = plan::when_full(gpu.card, !budget.includes_context);
    return budget;
  }

  // What the allocator may take, from step 0 with the whole margin held back to the last step with none.
  Bytes capacity(int step) const {
    return bytes - (includes_context ? context_bytes : 0) - margin_bytes * (kSteps - 1 - step) / (kSteps - 1);
  }
  bool operator==(const Budget&) const = default;
};

}  // namespace plan
