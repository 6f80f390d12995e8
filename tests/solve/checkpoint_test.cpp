// The choice of what to recompute, against trying every choice on random networks.
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/checkpoint/checkpoint_search.hpp"
#include "solve/search/fitter.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

constexpr Size kImage{64, 64};
constexpr int64_t kBatch = 16;
constexpr int64_t kPixels = kBatch * kImage.height * kImage.width;

// Two stages of three blocks, each a convolution and some sigmoids.
struct StagedNetwork {
  struct Module {
    std::string name;
    unsigned blocks = 0;  // A bit for each.
    int64_t arithmetic = 0;
  };

  explicit StagedNetwork(uint64_t seed) : dice(seed) {
    std::string steps;
    int64_t channels = 3;
    for (unsigned stage = 0; stage < 2; ++stage) {
      Module whole{.name = strf("s{}", stage)};
      steps += strf("  - module(\"{}\"):\n", whole.name);
      for (unsigned block = 0; block < 3; ++block) {
        const int64_t width = 8 * dice.roll(1, 6);
        const int64_t kernel = 2 * dice.roll(0, 1) + 1;
        const int64_t sigmoids = dice.roll(2, 4);
        // Two operations for each multiply-add, and one for each value of a sigmoid.
        modules.push_back({strf("{}.b{}", whole.name, block), 1U << (3 * stage + block),
                           kPixels * width * (2 * channels * kernel * kernel + sigmoids)});
        whole.blocks |= modules.back().blocks;
        whole.arithmetic += modules.back().arithmetic;
        channels = width;
        steps += strf("      - module(\"{}\"):\n          - x = conv(x, {}, {}, bias=false)\n",
                      modules.back().name, width, kernel);
        for (int64_t i = 0; i < sigmoids; ++i) steps += "          - x = sigmoid(x)\n";
      }
      modules.push_back(whole);
    }
    job.workload = workload_from(strf(
        "network:\n{}  - return x\nloss:\n  - return mean(outputs)\ntraining: {{validation: none}}", steps));
    job.gpus = {{.card = find_card("3090"), .entry = "0"}};
    job.engine_sources = &engines;
    job.allowance.overhead = Overhead();
  }

  bool fits(const Strings& names) const {
    Job tried = job;
    tried.workload.options.checkpoint = {.names = names};
    Schedules schedules(tried.workload);
    return Fitter(tried, schedules).fits(placement);
  }

  void leave_too_little_for_a_plain_run() {
    Bytes& free_bytes = job.gpus[0].free_bytes;
    for (free_bytes = 400 * kMiB; fits({});) free_bytes -= 8 * kMiB;
    free_bytes = free_bytes * dice.roll(55, 100) / 100;
  }

  std::optional<int64_t> least_arithmetic_of_all_choices() const {
    std::optional<int64_t> least;
    for (unsigned choice = 0; choice < 1U << modules.size(); ++choice) {
      Strings names;
      unsigned covered = 0;
      int64_t arithmetic = 0;
      bool overlaps = false;
      for (size_t i = 0; i < modules.size(); ++i) {
        if ((choice >> i & 1U) == 0) continue;
        overlaps = overlaps || (covered & modules[i].blocks) != 0;
        covered |= modules[i].blocks;
        arithmetic += modules[i].arithmetic;
        names.push_back(modules[i].name);
      }
      if (!overlaps && (!least || arithmetic < *least) && fits(names)) least = arithmetic;
    }
    return least;
  }

  int64_t arithmetic_of(const Strings& names) const {
    int64_t sum = 0;
    for (const Module& module : modules) sum += has_item(names, module.name) ? module.arithmetic : 0;
    return sum;
  }

  Dice dice;
  std::vector<Module> modules;
  ScriptedEngines engines{[](const CudnnOperation& operation) {
    return std::vector<Bytes>{Dice(CudnnOperationHash()(operation)).roll(0, 12) * kMiB};
  }};
  Job job;
  Placement placement{.gpus = {0}, .chunks = {kBatch}, .inputs = {kImage}};
};

}  // namespace

TEST_CASE("the blocks chosen for a batch cost as little as the best of all choices") {
  int solvable = 0;
  int of_several_blocks = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    StagedNetwork network(seed);
    network.leave_too_little_for_a_plain_run();
    const std::optional<int64_t> least = network.least_arithmetic_of_all_choices();
    network.job.workload.options.checkpoint = {.automatic = true};
    const Job chosen =
        with_chosen_checkpoints(network.job, SplitBatch{.batch = {kBatch}, .input = {{kImage}}});
    const Strings& names = chosen.workload.options.checkpoint.names;
    REQUIRE(network.fits(names) == least.has_value());
    if (!least) continue;
    CHECK(network.arithmetic_of(names) == *least);
    ++solvable;
    of_several_blocks += names.size() > 1 ? 1 : 0;
  }
  CHECK(solvable >= 25);
  CHECK(of_several_blocks >= 15);
}

TEST_CASE("the share that is recomputed is that of the arithmetic") {
  StagedNetwork network(1);
  const Strings names = {"s0.b1", "s1"};
  network.job.workload.options.checkpoint = {.names = names};
  const double expected = static_cast<double>(network.arithmetic_of(names)) /
                          static_cast<double>(network.arithmetic_of({"s0", "s1"}));
  CHECK(checkpoint_answer(network.job, network.placement).recomputed_share == Approx(expected).epsilon(1e-4));
}

}  // namespace plan::test
