#include "solve/search/fastest_split.hpp"

#include "support/support.hpp"

namespace plan::test {
namespace {

// Times that rise by fits and starts, and memory in which some chunks below the largest do not fit.
struct RandomSplit {
  explicit RandomSplit(uint64_t seed) {
    Dice dice(seed);
    problem.least_chunk = dice.roll(1, 2);
    for (int64_t gpu = dice.roll(2, 4); gpu > 0; --gpu) {
      const int64_t slowness = dice.roll(1, 12);
      const int64_t largest = dice.roll(2, 9);
      problem.bounds.push_back(largest + dice.roll(0, 3));
      seconds.push_back({to_double(dice.roll(0, 20))});
      fitting.push_back({false});
      for (int64_t chunk = 1; chunk <= problem.bounds.back(); ++chunk) {
        seconds.back().push_back(seconds.back().back() + to_double(dice.roll(0, 2 * slowness)));
        fitting.back().push_back(chunk == largest || (chunk < largest && dice.roll(0, 4) > 0));
      }
      largest_chunks.push_back(largest);
      problem.total += dice.roll(1, largest + 1);
    }
    problem.seconds = [this](int gpu, int64_t chunk) { return seconds.at(gpu).at(chunk); };
    problem.fits = [this](int gpu, int64_t chunk) -> bool { return fitting.at(gpu).at(chunk); };
    problem.largest_chunk = [this](int gpu) { return largest_chunks.at(gpu); };
  }

  // Infinite for a split that is not allowed.
  double seconds_of(const std::vector<int64_t>& chunks, bool rest_is_even) const {
    double slowest = 0;
    int64_t total = 0;
    for (size_t gpu = 0; gpu < chunks.size(); ++gpu) {
      if (chunks[gpu] < problem.least_chunk || !fitting[gpu].at(chunks[gpu])) return HUGE_VAL;
      if (rest_is_even && gpu > 1 && (chunks[gpu] > chunks[gpu - 1] || chunks[gpu] + 1 < chunks[1]))
        return HUGE_VAL;
      slowest = std::max(slowest, seconds[gpu][chunks[gpu]]);
      total += chunks[gpu];
    }
    return total == problem.total ? slowest : HUGE_VAL;
  }

  double least_seconds(bool rest_is_even) const {
    double least = HUGE_VAL;
    std::vector<int64_t> chunks(seconds.size(), 1);
    for (size_t gpu = 0; gpu < chunks.size();) {
      least = std::min(least, seconds_of(chunks, rest_is_even));
      for (gpu = 0; gpu < chunks.size() && ++chunks[gpu] > largest_chunks[gpu]; ++gpu) chunks[gpu] = 1;
    }
    return least;
  }

  SplitProblem problem;
  std::vector<std::vector<double>> seconds;
  std::vector<std::vector<bool>> fitting;
  std::vector<int64_t> largest_chunks;
};

}  // namespace

TEST_CASE("the fastest split equals trying every split") {
  int possible = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const RandomSplit random(seed);
    for (const bool rest_is_even : {false, true}) {
      INFO("seed " << seed << (rest_is_even ? ", first plus even" : ", free"));
      const auto found = (rest_is_even ? fastest_first_plus_even_split : fastest_free_split)(random.problem);
      const double least = random.least_seconds(rest_is_even);
      REQUIRE(found.has_value() == (least < HUGE_VAL));
      if (found) CHECK(random.seconds_of(*found, rest_is_even) == least);
      possible += found ? 1 : 0;
    }
  }
  CHECK((possible > 400 && possible < 1100));
}

}  // namespace plan::test
