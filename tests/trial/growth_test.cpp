#include "trial/growth.hpp"

#include "support/catch.hpp"

namespace plan::test {
namespace {

using Sizes = std::vector<Bytes>;

// A weight, and then these in one convolution. The last is its workspace, if there is one.
Growth::Point launch_of(int64_t batch, const Sizes& tensors, Bytes workspace_bytes) {
  using Kind = LedgerRow::Kind;
  Requests requests{.layers = {{"conv", "Conv2d", true}}};
  std::vector<LedgerRow>& rows = requests.ledger.rows;
  rows = {{Kind::allocate, {1, 7168, 0}},
          {Kind::phase, {static_cast<int64_t>(Phase::forward), 0, 0, 0}},
          {Kind::enter, {0}}};
  for (const Bytes bytes : tensors) rows.push_back({Kind::allocate, {std::ssize(rows), bytes, 0}});
  if (workspace_bytes > 0)
    rows.insert(rows.end(), {{Kind::allocate, {99, workspace_bytes, 0}}, {Kind::free, {99}}});
  rows.push_back({Kind::leave});
  return {std::make_shared<Requests>(requests), static_cast<double>(batch)};
}

Sizes sizes_in(const Requests& requests) {
  Sizes sizes;
  for (const LedgerRow& row : requests.ledger.rows) {
    if (row.kind == LedgerRow::Kind::allocate) sizes.push_back(row.values[1]);
  }
  return sizes;
}

}  // namespace

TEST_CASE("two launches tell a fixed request from a straight line and a square") {
  const auto tensors = [](int64_t batch) {
    return Sizes{900, 1000 * batch, 500 + 40 * batch, 8 * batch * batch};
  };
  // With two images cuDNN took an engine that has no workspace.
  const Growth growth(launch_of(10, tensors(10), 3000), launch_of(2, tensors(2), 0), {});
  CHECK(sizes_in(growth.at(100)) == Sizes{7168, 900, 100'000, 4500, 80'000, 30'000});
}

TEST_CASE("one launch takes all to grow but the weights and their copies") {
  const Growth::Point launch = launch_of(2, {3584, 3584, 2000}, 0);
  CHECK(sizes_in(Growth(launch, {.casts_weights = true}).at(20)) == Sizes{7168, 3584, 35'840, 20'000});
  CHECK(sizes_in(Growth(launch, {}).at(20)) == Sizes{7168, 35'840, 35'840, 20'000});
}

}  // namespace plan::test
