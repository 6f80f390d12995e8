#include "trial/card_use.hpp"

#include "support/catch.hpp"

namespace plan::test {
namespace {

using RowKind = LedgerRow::Kind;

LedgerRow allocate_mib(int64_t address, int64_t mib) { return {RowKind::allocate, {address, mib * kMiB, 0}}; }
LedgerRow free_at(int64_t address) { return {RowKind::free, {address}}; }
LedgerRow begin_phase(Phase phase) { return {RowKind::phase, {static_cast<int64_t>(phase), 1, 0, 0}}; }

bool passes_with_mib(const CardLedger& ledger, int64_t mib, WhenFull when_full = WhenFull::recovers) {
  return replay_at(ledger, Allocations(ledger, {{"conv", "Conv2d", true}}), mib * kMiB, when_full)
      .has_value();
}

}  // namespace

TEST_CASE("a ledger gives each convolution its output and its three workspaces, without cuDNN's trials") {
  const std::vector<SeenLayer> layers = {{"conv", "Conv2d", true}};
  CardLedger ledger;
  const auto add = [&](const std::vector<LedgerRow>& rows) {
    ledger.rows.insert(ledger.rows.end(), rows.begin(), rows.end());
  };
  add({allocate_mib(1, 3), begin_phase(Phase::forward), {RowKind::enter, {0}}, allocate_mib(2, 100)});
  add({allocate_mib(3, 900), free_at(3), allocate_mib(3, 7), free_at(3), {RowKind::leave}});
  add({begin_phase(Phase::backward),
       {RowKind::differentiate, {0, 1}},
       allocate_mib(4, 50),
       allocate_mib(5, 11),
       free_at(5)});
  add({allocate_mib(6, 3), allocate_mib(5, 13), free_at(5), {RowKind::leave}});
  add({{RowKind::role, {static_cast<int64_t>(Category::weight_gradients), 6}}});
  const CardUse use = use_of(ledger, Allocations(ledger, layers), layers);
  CHECK(use.layers.at(0).activation_bytes == 100 * kMiB);
  CHECK(use.layers.at(0).cudnn.workspace_bytes == std::array{7 * kMiB, 11 * kMiB, 13 * kMiB});
  CHECK(use.memory.peak.allocated ==
        CategoryBytes{3 * kMiB, 3 * kMiB, 0, 0, 100 * kMiB, 50 * kMiB, 0, 0, 13 * kMiB});
  CHECK(use.memory.saved_bytes == 100 * kMiB);
  CHECK(use.memory.peak_tensor_bytes == 156 * kMiB);
}

TEST_CASE("requests that pass on a small card can fail on a larger one") {
  // The small card has to give the first block back. The larger keeps it, and the 20 MiB then pin it.
  const CardLedger ledger{.rows = {allocate_mib(1, 100), free_at(1), allocate_mib(2, 120),
                                   allocate_mib(3, 20), free_at(2), allocate_mib(4, 180)}};
  CHECK(passes_with_mib(ledger, 200));
  CHECK_FALSE(passes_with_mib(ledger, 220));
  CHECK(passes_with_mib(ledger, 280));
  // With no refusal nothing is given back, and the 180 MiB come on top of the first two blocks.
  CHECK(passes_with_mib(ledger, 200, WhenFull::empties_cache));
  CHECK_FALSE(passes_with_mib(ledger, 398, WhenFull::overruns));
  CHECK(passes_with_mib(ledger, 400, WhenFull::overruns));
}

TEST_CASE("a workspace that finds no room is no failure, since cuDNN takes another engine") {
  const CardLedger ledger{
      .rows = {
          {RowKind::enter, {0}}, allocate_mib(1, 100), allocate_mib(2, 500), free_at(2), {RowKind::leave}}};
  CHECK(passes_with_mib(ledger, 100));
  CHECK_FALSE(passes_with_mib(ledger, 98));
  CHECK_FALSE(passes_with_mib(ledger, 598, WhenFull::empties_cache));
}

TEST_CASE("a refusal is a fall-back unless it was of the buffer for cuDNN's trials") {
  const auto falls_back = [](std::vector<LedgerRow> rows) {
    rows.insert(rows.begin(),
                {{RowKind::enter, {0}}, allocate_mib(1, 100), {RowKind::refusal, {500 * kMiB}}});
    const CardLedger ledger{.rows = rows};
    return has_fallen_back(ledger, Allocations(ledger, {{"conv", "Conv2d", true}}));
  };
  CHECK(falls_back({allocate_mib(2, 40), free_at(2)}));
  CHECK_FALSE(falls_back({allocate_mib(2, 250), free_at(2), allocate_mib(2, 40), free_at(2)}));
}

}  // namespace plan::test
