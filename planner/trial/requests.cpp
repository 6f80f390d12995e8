#include "trial/requests.hpp"

#include <cmath>
#include <utility>

#include "trial/piles.hpp"

namespace plan {

Requests Requests::resized(const std::function<double(size_t, Bytes)>& bytes_at) const {
  Requests changed = *this;
  for (size_t at = 0; at < ledger.rows.size(); ++at) {
    if (ledger.rows[at].kind != LedgerRow::Kind::allocate) continue;
    Bytes& bytes = changed.ledger.rows[at].values[1];
    bytes = std::llround(std::clamp(bytes_at(at, bytes), 1.0, static_cast<double>(limits::kTensorBytes)));
  }
  return changed;
}

WholeRun::WholeRun(Requests requests, const Budget& budget)
    : requests_(std::move(requests)), allocations_(requests_.allocations()), budget_(budget) {
  // Less than a tenth of the usual margin is lost in it.
  const Bytes least_pile_bytes = Margin().of(budget.bytes) / 10;
  if (auto whole = with_whole_passes(requests_.ledger, allocations_, requests_.epochs, least_pile_bytes)) {
    requests_.ledger.rows = std::move(whole->rows);
    allocations_ = requests_.allocations();
    piles_ = whole->piles;
  }
}

std::optional<Replayed> WholeRun::replay(Bytes capacity_bytes) const {
  return replay_at(requests_.ledger, allocations_, capacity_bytes, budget_.when_full);
}

bool WholeRun::passes_from(Bytes capacity_bytes) const {
  for (int step = 0; step < Budget::kSteps; ++step) {
    if (!replay(capacity_bytes + budget_.capacity(step) - budget_.capacity(0))) return false;
    if (budget_.margin_bytes == 0) break;
  }
  return true;
}

Bytes WholeRun::most_tensor_bytes() const {
  Bytes bytes = 0;
  Bytes most_bytes = 0;
  for (size_t at = 0; at < requests_.ledger.rows.size(); ++at) {
    const LedgerRow::Kind kind = requests_.ledger.rows[at].kind;
    const int sign = kind == LedgerRow::Kind::allocate ? 1 : kind == LedgerRow::Kind::free ? -1 : 0;
    if (sign == 0 || allocations_.at(at).is_workspace) continue;
    bytes += sign * allocations_.at(at).bytes;
    most_bytes = std::max(most_bytes, bytes);
    if (most_bytes > limits::kTensorBytes) break;
  }
  return most_bytes;
}

bool WholeRun::has_room_for_tensors() const { return most_tensor_bytes() <= budget_.capacity(0); }

Bytes WholeRun::least_capacity_bytes() const {
  Bytes low = std::max(most_tensor_bytes(), kMiB);
  if (!passes()) low = std::max(low, budget_.capacity(0));
  // A run may pass on less memory than one on which it fails, so the first strides are even.
  constexpr int kEvenStrides = 24;
  Bytes high = low + low / 100;
  for (int strides = 1; high < limits::kTensorBytes && !passes_from(high); ++strides)
    low = std::exchange(high, high + (strides < kEvenStrides ? 1 : 2) * (high - low));
  while (high - low > high / 200) (passes_from((low + high) / 2) ? high : low) = (low + high) / 2;
  return passes() ? std::min(high, budget_.capacity(0)) : high;
}

}  // namespace plan
