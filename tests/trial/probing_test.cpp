#include "trial/probing.hpp"

#include <cmath>
#include <random>

#include "support/catch.hpp"

namespace plan::test {
namespace {

// A job that fits up to `edge`. Its forecast has the edge at `expected`, and its tensors fill the card at
// `ceiling`.
struct PaperJob {
  double edge;
  double expected;
  double ceiling;

  bool fits(int64_t value) const { return static_cast<double>(value) <= edge; }
  Outlook operator()(int64_t value) const {
    const auto real = static_cast<double>(value);
    return real <= expected ? Outlook::fits : real <= ceiling ? Outlook::lost_in_gaps : Outlook::too_large;
  }
};

std::vector<Probe> search_of(const PaperJob& job, const Ladder& ladder, int64_t first) {
  std::vector<Probe> probes;
  for (std::optional<int64_t> value = first; value; value = next_value(ladder, probes, job))
    probes.push_back({*value, job.fits(*value)});
  return probes;
}

int64_t largest_fitting(const std::vector<Probe>& probes) {
  int64_t largest = 0;
  for (const Probe& probe : probes) largest = std::max(largest, probe.fits ? probe.value : 0);
  return largest;
}

}  // namespace

TEST_CASE("a search ends within 3% of the edge, and the better the forecast, the sooner") {
  const auto [error, most_launches] =
      GENERATE(std::pair(0.0, 4U), std::pair(0.025, 5U), std::pair(0.05, 6U), std::pair(0.3, 14U));
  std::mt19937 chance(7);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(chance);
  };
  for (int round = 0; round < 1000; ++round) {
    const int64_t step = round % 3 + 1;
    const double edge = std::exp2(between(3, 13));
    const double expected = edge * (1 + between(-1, 1) * error);
    const PaperJob job{edge, expected, std::max(edge, expected) * between(1, 1.3)};
    const Ladder ladder{step, step, 1 << 30};
    const std::vector<Probe> probes = search_of(job, ladder, ladder.at_least(2));
    const int64_t answer = largest_fitting(probes);
    INFO("round " << round << ", answer " << answer << ", error " << error);
    REQUIRE(probes.size() <= most_launches);
    REQUIRE(answer % step == 0);
    REQUIRE_FALSE(job.fits(round_up(ceil_div(answer * 103, 100), step)));
  }
}

TEST_CASE("a failure by the luck of the allocator does not end the search") {
  const Ladder ladder{1, 1, 10'000};
  const PaperJob job{0, 800, 1000};
  std::vector<Probe> probes = {{2, true}, {250, true}, {810, false}, {800, true}};
  CHECK(next_value(ladder, probes, job) == 824);
  CHECK(next_value(ladder, probes, PaperJob{0, 800, 820}) == std::nullopt);
  probes.push_back({824, false});
  CHECK(next_value(ladder, probes, job) == std::nullopt);
  probes.back().fits = true;
  CHECK(next_value(ladder, probes, job) > 824);
}

TEST_CASE("the search stays on its ladder at both ends") {
  CHECK(largest_fitting(search_of({1e6, 1e6, 1e6}, {8, 8, 100}, 8)) == 96);
  CHECK(largest_fitting(search_of({1, 1, 1}, {1, 1, 100}, 2)) == 1);
  const std::vector<Probe> none = search_of({0, 0, 0}, {1, 1, 100}, 2);
  CHECK(none.size() == 2);
  CHECK(largest_fitting(none) == 0);
}

}  // namespace plan::test
