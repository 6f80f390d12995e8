#include "trial/validation_changes.hpp"

#include <cmath>
#include <set>

namespace plan {
namespace {

// Where in a validation a block was asked for.
enum class Place {
  elsewhere,
  before_calls,  // Of its batch.
  in_call,       // Or as the call's input.
  after_call,
};

struct Places {
  std::vector<Place> by_row;
  std::set<size_t> epochs;  // Those that validate.
  bool stitches = false;
};

Places places_in(const Requests& requests, bool trains) {
  using Kind = LedgerRow::Kind;
  const std::vector<LedgerRow>& rows = requests.ledger.rows;
  const Allocations allocations = requests.allocations();
  Places places{.by_row = std::vector(rows.size(), Place::elsewhere)};
  std::optional<size_t> epoch;
  Place now = Place::elsewhere;
  size_t lives_until = 0;  // The longest of the blocks that this batch has made between its calls.
  for (size_t at = 0; at < rows.size(); ++at) {
    const auto& [kind, values] = rows[at];
    if (kind == Kind::phase) {
      const auto phase = static_cast<Phase>(values[0]);
      const bool validates = trains ? phase == Phase::validation : phase != Phase::setup;
      now = !validates ? Place::elsewhere : std::max(now, Place::before_calls);
    }
    if (kind == Kind::fetch) epoch = values[0];
    if (kind == Kind::fetch && now != Place::elsewhere) now = Place::before_calls;
    if (now <= Place::before_calls) lives_until = 0;
    if (now == Place::elsewhere) continue;
    if (kind == Kind::call) {
      if (epoch) places.epochs.insert(*epoch);
      places.stitches = places.stitches || (values[0] != 0 && lives_until > at);
      now = values[0] != 0 ? Place::in_call : Place::after_call;
    }
    if (kind != Kind::allocate) continue;
    const Allocation& block = allocations.at(at);
    if (block.category == Category::workspace && !block.is_workspace) continue;  // cuBLAS's.
    places.by_row[at] = block.category == Category::inputs ? Place::in_call : now;
    if (places.by_row[at] == Place::after_call && block.bytes > kMiB)
      lives_until = std::max(lives_until, block.freed_at);
  }
  return places;
}

}  // namespace

bool stitches_windows(const Requests& requests, bool trains) { return places_in(requests, trains).stitches; }

Requests with_output_on_host(const Requests& requests, bool trains) {
  const Places places = places_in(requests, trains);
  return requests.resized([&](size_t row, Bytes bytes) {
    return places.by_row[row] == Place::after_call ? 0 : static_cast<double>(bytes);
  });
}

Requests with_smaller_validation_calls(const Requests& requests, bool trains, double share) {
  const Places places = places_in(requests, trains);
  Requests smaller = requests.resized([&](size_t row, Bytes bytes) {
    const Place place = places.by_row[row];
    const bool follows = places.stitches ? place == Place::in_call : place != Place::elsewhere;
    return static_cast<double>(bytes) * (follows ? share : 1);
  });
  if (places.stitches) return smaller;
  // The same images take more batches, so a pile stays as large.
  for (const size_t epoch : places.epochs) {
    int64_t& batches = smaller.epochs.at(epoch).whole_batches;
    batches = std::llround(static_cast<double>(batches) / share);
  }
  return smaller;
}

}  // namespace plan
