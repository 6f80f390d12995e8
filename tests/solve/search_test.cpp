// The searches against trying everything, on random networks whose workspaces jump about with the batch.
#include "solve/rules.hpp"
#include "solve/search/batch_search.hpp"
#include "solve/search/scale_search.hpp"
#include "solve/search/scan.hpp"
#include "solve/search/speed_search.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

std::vector<Bytes> erratic_workspaces(const CudnnOperation& operation) {
  Dice dice(CudnnOperationHash()(operation));
  const Bytes first = dice.roll(0, 3) == 0 ? dice.roll(1, 60) * kMiB : 0;
  return dice.roll(0, 5) == 0 ? std::vector<Bytes>{first} : std::vector<Bytes>{first, 0};
}

struct RandomCase {
  RandomCase(uint64_t seed, int gpus, const char* split, Bytes most_mib, const char* parallel = "dp")
      : dice(seed) {
    std::string steps;
    for (int64_t i = dice.roll(1, 3); i > 0; --i) {
      steps += strf("  - x = x -> conv({}, 3) -> {}\n", 8 * dice.roll(2, 6),
                    dice.pick({"relu", "batch_norm", "sigmoid", "dropout"}));
    }
    job.workload = workload_from(strf(
        "network:\n{}  - return x\nloss:\n  - return mean(outputs)\nsizes: {{multiple: 16}}\n"
        "training: {{parallel: {}, split: {}, least_chunk: {}, autotune: {}, whole_batch_on_first: {}, "
        "validation: none}}",
        steps, parallel, split, dice.roll(1, 2), dice.pick({"on", "off"}), dice.pick({"always", "never"})));
    for (int i = 0; i < gpus; ++i)
      job.gpus.push_back({.card = find_card("3090"),
                          .free_bytes = dice.roll(most_mib / 2, most_mib) * kMiB,
                          .entry = std::to_string(i)});
    job.engine_sources = &engines;
    job.earlier_searches = &memory;
    job.allowance.overhead = Overhead();
  }

  // The design's definition, written out here so that it shares nothing with the searches.
  bool passes(const Placement& placement, int position) {
    const bool holds_total = position == 0 && first_gpu_holds_total(job.workload);
    const GpuShare share{
        .chunk = placement.chunks[position],
        .total = holds_total ? placement.total() : placement.chunks[position] * std::ssize(placement.gpus),
        .gpus = static_cast<int>(placement.gpus.size()),
        .first = position == 0,
        .inputs = placement.inputs};
    const Gpu& gpu = job.gpus[placement.gpus[position]];
    const auto [entry, added] =
        known.try_emplace({placement.gpus[position], share}, share.chunk >= job.least_chunk());
    if (!added) return entry->second;
    const Bytes budget = gpu.free_bytes;
    const Schedule schedule = build_schedule(job.workload, gpu.card.hardware(), share);
    for (int quarters = 0; quarters <= 4 && entry->second; ++quarters) {
      PaperDevice device(budget - job.allowance.margin.of(budget) * quarters / 4);
      entry->second = !replay(schedule, job.workload, engines, device).failure;
    }
    return entry->second;
  }

  // The leader comes last, since it is the dearest to try.
  bool passes(const Placement& placement) {
    for (auto position = static_cast<int>(placement.gpus.size()) - 1; position >= 0; --position) {
      if (!passes(placement, position)) return false;
    }
    return true;
  }

  bool passes_alone(int64_t batch, Size input) {
    return passes({.gpus = {0}, .chunks = {batch}, .inputs = {input}});
  }

  Dice dice;
  ScriptedEngines engines{erratic_workspaces};
  Cache memory{"", false};
  Job job;
  std::map<std::pair<int, GpuShare>, bool> known;
};

constexpr Size kSide{128, 128};
constexpr std::array kSplits = {"free", "even", "first-plus-even"};

// The digits of `code` are the chunks of three GPUs, and a GPU with none is left out.
Placement placement_numbered(int64_t code, int64_t base, Size input) {
  Placement placement{.inputs = {input}};
  for (int gpu = 0; gpu < 3; ++gpu, code /= base) {
    if (code % base == 0) continue;
    placement.gpus.push_back(gpu);
    placement.chunks.push_back(code % base);
  }
  return placement;
}

bool is_expressible(const Placement& placement, size_t split_number) {
  const std::vector<int64_t>& c = placement.chunks;
  const bool rest_is_even = c.size() < 3 || c[1] == c[2] || c[1] == c[2] + 1;
  return split_number == 0 || (split_number == 1 ? placement.is_level() : rest_is_even);
}

}  // namespace

TEST_CASE("the largest batch equals trying every batch") {
  int not_monotone = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomCase random(seed, 1, "even", 220);
    const BatchLimits limits{.multiple_of = random.dice.roll(1, 2)};
    int64_t largest = 0;
    bool failed_below = false;
    bool has_hole = false;
    for (int64_t batch = round_up(random.job.least_chunk(), limits.multiple_of); batch <= 90;
         batch += limits.multiple_of) {
      const bool passed = random.passes_alone(batch, kSide);
      if (passed) largest = batch;
      has_hole = has_hole || (passed && failed_below);
      failed_below = failed_below || !passed;
    }
    not_monotone += has_hole ? 1 : 0;
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    INFO("seed " << seed);
    CHECK(BatchSearch(fitter, kSide).largest(limits).value_or(Placement()).total() == largest);
  }
  CHECK(not_monotone > 5);  // Otherwise bisection would have passed too.
}

TEST_CASE("the split over three unlike GPUs equals trying every split on every subset") {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const char* kind = kSplits[seed % 3];
    RandomCase random(seed, 3, kind, 150);
    const Size input{160, 160};
    int64_t largest = 0;
    std::map<int64_t, int64_t> least_largest_chunk;  // By total, on all three.
    constexpr int64_t kMost = 37;
    for (int64_t code = 1; code < kMost * kMost * kMost; ++code) {
      const Placement tried = placement_numbered(code, kMost, input);
      const std::vector<int64_t>& c = tried.chunks;
      if (!is_expressible(tried, seed % 3) || !random.passes(tried)) continue;
      largest = std::max(largest, tried.total());
      if (c.size() < 3) continue;
      int64_t& best = least_largest_chunk.try_emplace(tried.total(), kMost).first->second;
      best = std::min(best, *std::max_element(c.begin(), c.end()));
    }
    INFO("seed " << seed << ", " << kind);
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    const Placement found = BatchSearch(fitter, input).largest().value_or(Placement());
    CHECK(found.total() == largest);
    CHECK(random.passes(found));
    for (const auto& [total, largest_chunk] : least_largest_chunk) {
      const Placement given = BatchSearch(fitter, input).split(total).value_or(Placement());
      CHECK(given.total() == total);
      CHECK(random.passes(given));
      // Evenness is by squares, which around a hole can cost the largest chunk one image.
      if (seed % 3 == 0)
        CHECK(*std::max_element(given.chunks.begin(), given.chunks.end()) <= largest_chunk + 1);
    }
  }
}

TEST_CASE("the fastest split over three models of card equals timing every split on every subset") {
  int left_out = 0;
  int uneven = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    RandomCase random(seed, 3, kSplits[seed % 3], 500);
    Strings models = {"t4", "3090", "4090"};
    std::swap(models[0], models[random.dice.roll(0, 2)]);
    for (int gpu = 0; gpu < 3; ++gpu) random.job.gpus[gpu].card = find_card(models[gpu]);
    const Size input{384, 384};
    StepTimer timer(random.job);
    std::map<int64_t, double> least_seconds;  // By total.
    constexpr int64_t kMost = 25;
    for (int64_t code = 1; code < kMost * kMost * kMost; ++code) {
      const Placement tried = placement_numbered(code, kMost, input);
      if (!is_expressible(tried, seed % 3) || !random.passes(tried)) continue;
      double& least = least_seconds.try_emplace(tried.total(), HUGE_VAL).first->second;
      least = std::min(least, timer.estimated_seconds(tried));
    }
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    for (const auto& [total, seconds] : least_seconds) {
      INFO("seed " << seed << ", " << kSplits[seed % 3] << ", batch " << total);
      const Placement found = best_split(fitter, input, total, Preference::batch).value_or(Placement());
      REQUIRE(found.total() == total);
      CHECK(random.passes(found));
      CHECK(timer.estimated_seconds(found) <= seconds);
      left_out += found.gpus.size() < 3 && total > 6 ? 1 : 0;
      uneven += found.is_level() ? 0 : 1;
    }
  }
  CHECK(left_out > 5);
  CHECK(uneven > 20);
}

TEST_CASE("adding a GPU never lowers the largest total") {
  int left_out = 0;
  for (uint64_t seed = 0; seed < 96; ++seed) {
    // A few grow past eight GPUs, where not every subset is tried.
    const int64_t most_gpus = seed % 16 < 3 ? 11 : 5;
    RandomCase random(seed, 0, kSplits[seed % 3], 0, seed % 4 == 3 ? "ddp" : "dp");
    Dice& dice = random.dice;
    const BatchLimits limits{.most = dice.roll(0, 2) == 0 ? dice.roll(8, 40) : limits::kBatch,
                             .multiple_of = dice.roll(0, 2) == 0 ? dice.roll(2, 8) : 1};
    Schedules schedules(random.job.workload);
    std::vector<Gpu>& gpus = random.job.gpus;
    for (int64_t before = 0; std::ssize(gpus) < most_gpus;) {
      const bool repeats = !gpus.empty() && dice.roll(0, 2) == 0;
      const Bytes free_bytes = repeats ? gpus[0].free_bytes : dice.roll(20, 160) * kMiB;
      gpus.insert(gpus.begin() + dice.roll(0, std::ssize(gpus)),
                  {.card = find_card("3090"), .free_bytes = free_bytes});
      random.known.clear();
      Fitter fitter(random.job, schedules);
      const Placement found = BatchSearch(fitter, kSide).largest(limits).value_or(Placement());
      INFO("seed " << seed << " with " << gpus.size() << " GPUs");
      CHECK(found.total() >= before);
      CHECK(found.total() <= limits.most);
      CHECK(found.total() % limits.multiple_of == 0);
      CHECK(random.passes(found));
      before = found.total();
      left_out += before > 0 && found.gpus.size() < gpus.size() ? 1 : 0;
    }
  }
  CHECK(left_out > 50);  // Otherwise using every GPU would have passed too.
}

TEST_CASE("the largest input and test scale equal trying every one") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    RandomCase random(seed, 1, "even", 200);
    Size largest;
    for (int64_t side = 16; side <= 1200; side += 16)
      largest = random.passes_alone(2, {side, side}) ? Size{side, side} : largest;
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    INFO("seed " << seed);
    CHECK(largest_input(fitter, kSide, 2).value_or(Placement{.inputs = {Size()}}).inputs[0] == largest);

    random.job.workload.mode = Mode::infer;
    random.job.workload.options = random.job.workload.model.trainer.usual_options(Mode::infer);
    random.known.clear();
    int64_t hundredths = 0;
    for (int64_t n = 1; n <= 400; ++n) {
      const int64_t side = round_up(4 * n, 16);
      if (random.passes_alone(1, {side, side})) hundredths = n;
    }
    Schedules test_schedules(random.job.workload);
    CHECK(largest_scale(random.job, test_schedules, {.image = {400, 400}}, {}).scale ==
          static_cast<double>(hundredths) / 100);
  }
}

TEST_CASE("above the exact range the scan stays within one percent") {
  const auto found = largest_fitting(1, 400'000, 512, [](int64_t n) { return n <= 333'333; });
  CHECK(found > 330'000);
  CHECK(found <= 333'333);
  CHECK(last_with_headroom(1, 1 << 30, [](int64_t n) { return 1'000'000 - n * n; }) == 1000);
}

TEST_CASE("the checker names each rule that a setting breaks") {
  Job job{.workload = {.model = instantiate(load_builtin("centernet-52"))}, .gpus = named_gpus({"3090"})};
  const auto codes = [&](int64_t batch, const std::vector<int64_t>& chunks, int64_t input, int64_t output) {
    Strings found;
    const Claims claims{.batch = Stated<int64_t>{batch},
                        .chunks = Stated<std::vector<int64_t>>{chunks},
                        .input = Stated<Size>{{input, input}},
                        .output = Stated<Size>{{output, output}}};
    for (const Finding& finding : check_claims(job, claims)) {
      found.push_back(finding.code());
    }
    return join(found, " ");
  };
  CHECK(codes(2, {2}, 511, 128).empty());
  CHECK(codes(2, {3}, 511, 128) == "chunk-sum");
  CHECK(codes(2, {1, 1}, 511, 128) == "chunk-count chunk-too-small");
  CHECK(codes(2, {2}, 415, 104) == "input-size");
  CHECK(codes(2, {2}, 1023, 128) == "output-size");
  job.gpus = named_gpus({"2x3090"});
  job.workload.model.trainer.training.split = Split::even;
  CHECK(codes(6, {2, 4}, 511, 128) == "chunk-split");
}

}  // namespace plan::test
