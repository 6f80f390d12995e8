// The searches against trying everything, on random networks whose workspaces jump about with the batch.
#include "solve/batch_search.hpp"
#include "solve/checker.hpp"
#include "solve/scan.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

std::vector<Bytes> erratic_workspaces(const CudnnOperation& operation) {
  Dice dice(CudnnOperationHash()(operation));
  const Bytes first = dice.roll(0, 3) == 0 ? dice.roll(1, 60) * kMiB : 0;
  return dice.roll(0, 5) == 0 ? std::vector<Bytes>{first} : std::vector<Bytes>{first, 0};
}

struct RandomCase {
  RandomCase(uint64_t seed, int gpus, const char* split, Bytes most_mib) : dice(seed) {
    std::string steps;
    for (int64_t i = dice.roll(1, 3); i > 0; --i) {
      steps += strf("  - x = x -> conv({}, 3) -> {}\n", 8 * dice.roll(2, 6),
                    dice.pick({"relu", "batch_norm", "sigmoid", "dropout"}));
    }
    job.workload = workload_from(
        strf("network:\n{}  - return x\nloss:\n  - return mean(outputs)\nsizes: {{multiple: 16}}\n"
             "training: {{parallel: dp, split: {}, least_chunk: {}, autotune: {}, whole_batch_on_first: {}, "
             "validation: none}}",
             steps, split, dice.roll(1, 2), dice.pick({"on", "off"}), dice.pick({"always", "never"})));
    for (int i = 0; i < gpus; ++i)
      job.gpus.push_back({find_card("3090"), dice.roll(most_mib / 2, most_mib) * kMiB, std::to_string(i)});
    job.sources = &engines;
    job.overhead = Overhead();
  }

  // The design's definition, written out here so that it shares nothing with the searches.
  bool passes(const Placement& setting, int position) {
    const GpuShare share = gpu_share(job, setting, position);
    const auto [entry, added] = known.try_emplace({position, share}, share.chunk >= job.least_chunk());
    if (!added) return entry->second;
    const Bytes budget = job.gpus[position].free_bytes;
    const Schedule schedule = build_schedule(job.workload, job.gpus[position].card.hardware(), share);
    for (int quarters = 0; quarters <= 4 && entry->second; ++quarters) {
      PaperDevice device(budget - job.margin.of(budget) * quarters / 4);
      entry->second = !replay(schedule, job.workload, engines, device).failure;
    }
    return entry->second;
  }

  bool passes(const std::vector<int64_t>& chunks, Size input) {
    const Placement setting{std::vector<int>(chunks.size()), chunks, {input}};
    for (int position = 0; position < std::ssize(chunks); ++position) {
      if (!passes(setting, position)) return false;
    }
    return true;
  }

  Dice dice;
  ScriptedEngines engines{erratic_workspaces};
  Job job;
  std::map<std::pair<int, GpuShare>, bool> known;
};

constexpr Size kSide{128, 128};

}  // namespace

TEST_CASE("the largest batch equals trying every batch", "[exhaustive]") {
  int not_monotone = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RandomCase random(seed, 1, "even", 220);
    random.job.multiple_of = random.dice.roll(1, 2);
    int64_t largest = 0;
    bool failed_below = false;
    bool has_hole = false;
    for (int64_t batch = round_up(random.job.least_chunk(), random.job.multiple_of); batch <= 90;
         batch += random.job.multiple_of) {
      const bool passed = random.passes({batch}, kSide);
      if (passed) largest = batch;
      has_hole = has_hole || (passed && failed_below);
      failed_below = failed_below || !passed;
    }
    not_monotone += has_hole ? 1 : 0;
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    INFO("seed " << seed);
    CHECK(BatchSearch(fitter, {{}, {}, {kSide}}).largest().value_or(Placement()).total() == largest);
  }
  CHECK(not_monotone > 5);  // Otherwise bisection would have passed too.
}

TEST_CASE("the split over three unlike GPUs equals trying every split", "[exhaustive]") {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const char* kind = std::array{"free", "even", "first-plus-even"}[seed % 3];
    RandomCase random(seed, 3, kind, 150);
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    const Size input{160, 160};
    std::map<int64_t, int64_t> least_largest_chunk;  // By total.
    constexpr int64_t kMost = 36;
    for (int64_t code = 0; code < kMost * kMost * kMost; ++code) {
      const std::vector<int64_t> c = {code % kMost + 1, code / kMost % kMost + 1, code / kMost / kMost + 1};
      const bool expressible =
          seed % 3 == 0 || (seed % 3 == 1 ? c[0] == c[1] && c[1] == c[2] : c[1] == c[2] || c[1] == c[2] + 1);
      const Placement setting{{0, 1, 2}, c, {input}};
      if (!expressible || !random.passes(setting, 2) || !random.passes(setting, 1) ||
          !random.passes(setting, 0))
        continue;
      int64_t& best = least_largest_chunk.try_emplace(setting.total(), kMost).first->second;
      best = std::min(best, *std::max_element(c.begin(), c.end()));
    }
    if (least_largest_chunk.empty()) continue;
    INFO("seed " << seed << ", " << kind);
    const Placement found = BatchSearch(fitter, {{}, {}, {input}}).largest().value_or(Placement());
    CHECK(found.total() == least_largest_chunk.rbegin()->first);
    CHECK(random.passes(found.chunks, input));
    for (const auto& [total, largest_chunk] : least_largest_chunk) {
      const Placement given = BatchSearch(fitter, {{}, {}, {input}}).split(total).value_or(Placement());
      CHECK(given.total() == total);
      CHECK(random.passes(given.chunks, input));
      // Evenness is by squares, which around a hole can cost the largest chunk one image.
      if (seed % 3 == 0)
        CHECK(*std::max_element(given.chunks.begin(), given.chunks.end()) <= largest_chunk + 1);
    }
  }
}

TEST_CASE("the largest input and test scale equal trying every one", "[exhaustive]") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    RandomCase random(seed, 1, "even", 200);
    Size largest;
    for (int64_t side = 16; side <= 1200; side += 16)
      largest = random.passes({2}, {side, side}) ? Size{side, side} : largest;
    Schedules schedules(random.job.workload);
    Fitter fitter(random.job, schedules);
    INFO("seed " << seed);
    CHECK(largest_input(fitter, kSide, 2).value_or(Placement{{}, {}, {Size()}}).inputs[0] == largest);

    random.job.workload.mode = Mode::infer;
    random.known.clear();
    int64_t hundredths = 0;
    for (int64_t n = 1; n <= 400; ++n) {
      const int64_t side = round_up(4 * n, 16);
      if (random.passes({1}, {side, side})) hundredths = n;
    }
    Schedules test_schedules(random.job.workload);
    Fitter test_fitter(random.job, test_schedules);
    CHECK(largest_scale(test_fitter, {400, 400}, 1).scale == static_cast<double>(hundredths) / 100);
  }
}

TEST_CASE("above the exact range the scan stays within one percent") {
  const auto found = largest_fitting(1, 400'000, 512, [](int64_t n) { return n <= 333'333; });
  CHECK(found > 330'000);
  CHECK(found <= 333'333);
  CHECK(last_with_headroom(1, 1 << 30, [](int64_t n) { return 1'000'000 - n * n; }) == 1000);
}

TEST_CASE("the checker names each rule that a setting breaks") {
  Job job{{instantiate(load_builtin("centernet-52")), newest_framework()}, Machine::named({"3090"})};
  const auto codes = [&](int64_t batch, const std::vector<int64_t>& chunks, int64_t input, int64_t output) {
    Strings found;
    for (const Finding& finding : check_claims(
             job, {{{batch, {}}}, {{chunks, {}}}, {}, {{{input, input}, {}}}, {{{output, output}, {}}}})) {
      found.push_back(finding.code);
    }
    return join(found, " ");
  };
  CHECK(codes(2, {2}, 511, 128).empty());
  CHECK(codes(2, {3}, 511, 128) == "chunk-sum");
  CHECK(codes(2, {1, 1}, 511, 128) == "chunk-count chunk-too-small");
  CHECK(codes(2, {2}, 415, 104) == "input-size");
  CHECK(codes(2, {2}, 1023, 128) == "output-size");
  job.gpus = Machine::named({"2x3090"});
  job.workload.model.trainer.training.split = Split::even;
  CHECK(codes(6, {2, 4}, 511, 128) == "chunk-split");
}

}  // namespace plan::test
