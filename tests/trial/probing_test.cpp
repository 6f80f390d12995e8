#include "trial/probing.hpp"

#include <cmath>
#include <random>

#include "support/catch.hpp"

namespace plan::test {
namespace {

// A job whose tensors are a straight line, and whose allocator can use only a share of the card.
struct PaperJob {
  Bytes fixed_bytes;
  Bytes unit_bytes;
  double usable_share;
  Bytes capacity_bytes = 24 * kGiB;

  Probe launch(int64_t value, int power) const {
    const Bytes growing_bytes = unit_bytes * (power == 1 ? value : value * value);
    return {value,
            fixed_bytes + growing_bytes <= scaled_by(capacity_bytes, usable_share),
            {{fixed_bytes + growing_bytes, growing_bytes, capacity_bytes}}};
  }
};

std::vector<Probe> search_of(const PaperJob& job, const Ladder& ladder, int64_t first) {
  std::vector<Probe> probes;
  for (std::optional<int64_t> value = first; value;
       value = next_value(ladder, probes, static_cast<int>(probes.size())))
    probes.push_back(job.launch(*value, ladder.power));
  return probes;
}

int64_t largest_fitting(const std::vector<Probe>& probes) {
  int64_t largest = 0;
  for (const Probe& probe : probes) largest = std::max(largest, probe.fits ? probe.value : 0);
  return largest;
}

}  // namespace

TEST_CASE("eight launches find a value within a tenth of the edge, even if the allocator loses a third") {
  std::mt19937 chance(7);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(chance);
  };
  for (int round = 0; round < 2000; ++round) {
    const bool is_side = round % 4 == 0;
    const Ladder ladder =
        is_side ? Ladder{32, 32, 1 << 20, 2} : Ladder{round % 3 + 1, round % 3 + 1, 1 << 30};
    const PaperJob job{scaled_by(kGiB, between(0.01, 4)),
                       scaled_by(is_side ? 1 : kMiB, std::exp2(between(is_side ? 8 : 0, is_side ? 16 : 11))),
                       between(0.67, 1)};
    const std::vector<Probe> probes = search_of(job, ladder, ladder.at_least(is_side ? 256 : 2));
    const int64_t answer = largest_fitting(probes);
    INFO("round " << round << ", answer " << answer);
    REQUIRE(probes.size() <= 8);
    REQUIRE(answer % ladder.step == 0);
    REQUIRE_FALSE(job.launch(ladder.at_least(static_cast<double>(answer) * 1.1), ladder.power).fits);
  }
}

TEST_CASE("a failure by the luck of the allocator does not end the search") {
  const PaperJob job{0, 24 * kGiB / 1000, 1};
  const Ladder ladder{1, 1, 10'000};
  const auto launch = [&](int64_t value, bool fits) {
    return Probe{value, fits, job.launch(value, 1).loads};
  };
  std::vector<Probe> probes = {launch(2, true), launch(250, true), launch(800, true), launch(820, false)};
  CHECK(next_value(ladder, probes, 4) == 880);
  probes.push_back(launch(880, false));
  CHECK(next_value(ladder, probes, 5) == std::nullopt);
  probes.back().fits = true;
  CHECK(next_value(ladder, probes, 5) > 880);
}

TEST_CASE("the search stays on its ladder at both ends") {
  const PaperJob small{kGiB, kMiB, 1};
  CHECK(largest_fitting(search_of(small, {8, 8, 100}, 8)) == 96);
  const PaperJob only_one{kGiB, 20 * kGiB, 1};
  CHECK(largest_fitting(search_of(only_one, {1, 1, 100}, 2)) == 1);
  const std::vector<Probe> none = search_of({30 * kGiB, kMiB, 1}, {1, 1, 100}, 2);
  CHECK(none.size() == 2);
  CHECK(largest_fitting(none) == 0);
}

}  // namespace plan::test
