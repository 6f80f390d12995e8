#include "answer/budget.hpp"

namespace plan {
namespace {

Bytes expected_context_bytes(const Gpu& gpu, const Allowance& allowance, const ContextFacts& facts) {
  if (const std::optional<Overhead>& stated = allowance.overhead)
    return checked_add(stated->fixed_bytes, checked_mul(stated->per_image_bytes, facts.chunk));
  if (!facts.is_estimated) return 0;
  // A measurement cannot see the framework's own kernels, so it only ever raises the estimate.
  const Bytes own_bytes = std::max(estimated_context_bytes(gpu.card, facts.behaviours),
                                   gpu.measured_overhead_bytes + facts.behaviours.eager_kernel_bytes);
  return own_bytes + (facts.uses_nccl ? estimated_nccl_bytes(gpu.card) : 0);
}

}  // namespace

Budget budget_of(const Gpu& gpu, const Allowance& allowance, const ContextFacts& facts) {
  Budget budget{.bytes = gpu.free_bytes,
                .context_bytes = std::max(expected_context_bytes(gpu, allowance, facts), facts.seen_bytes)};
  const Bytes room_bytes = gpu.free_bytes - budget.context_bytes;
  if (const std::optional<Bytes>& limit_bytes = allowance.allocator_limit_bytes;
      limit_bytes && *limit_bytes < room_bytes) {
    budget.bytes = *limit_bytes;
    budget.outside_bytes = room_bytes - budget.bytes;
    budget.includes_context = false;
  }
  budget.margin_bytes = allowance.margin.of(budget.bytes);
  budget.when_full = when_full(gpu.card, !budget.includes_context);
  return budget;
}

}  // namespace plan
