#include "support/support.hpp"

namespace plan::test {
namespace {

// One convolution in inference. Its tensors take one small segment of 2 MiB.
Replay one_layer(const std::vector<Bytes>& workspaces, Bytes capacity, const char* framework, bool autotune,
                 bool first_choice_only = false, WhenFull when_full = WhenFull::recovers) {
  Workload workload = workload_from("network:\n  - return conv(x, 8, 3)");
  workload.mode = Mode::infer;
  workload.framework = parse_framework(framework);
  workload.options.autotune = autotune;
  ScriptedEngines engines([&](const CudnnOperation& /*operation*/) { return workspaces; });
  PaperDevice device(capacity, 0, when_full);
  return replay(schedule_of(workload, 1, {16, 16}), workload, engines, device,
                {.first_choice_only = first_choice_only, .detailed = true});
}

}  // namespace

TEST_CASE("a layer whose workspace does not fit falls back to the next engine") {
  const std::vector<Bytes> engines = {100 * kMiB, 40 * kMiB, 0};
  const Replay roomy = one_layer(engines, 102 * kMiB, "pytorch-2.10", false);
  CHECK(roomy.peak_reserved_bytes == 102 * kMiB);
  CHECK(roomy.fallbacks == 0);
  const Replay tight = one_layer(engines, 101 * kMiB, "pytorch-2.10", false);
  CHECK(tight.layers[0].workspace_bytes[0] == 40 * kMiB);
  CHECK(tight.fallbacks > 0);
  CHECK(one_layer(engines, 101 * kMiB, "pytorch-2.10", false, true).failure);
  CHECK(one_layer({100 * kMiB}, 101 * kMiB, "pytorch-2.10", false).failure);
}

TEST_CASE("no layer falls back where a refusal ends the run, or never comes") {
  for (const WhenFull when_full : {WhenFull::empties_cache, WhenFull::overruns}) {
    CHECK(!one_layer({100 * kMiB, 0}, 102 * kMiB, "pytorch-2.10", false, false, when_full).failure);
    CHECK(one_layer({100 * kMiB, 0}, 101 * kMiB, "pytorch-2.10", false, false, when_full).failure);
    // The search only tries what it sees room for, so it is never refused.
    CHECK(!one_layer({100 * kMiB, 0}, 101 * kMiB, "pytorch-2.10", true, false, when_full).failure);
  }
}

TEST_CASE("autotuning takes what is free, and any of the first ten engines may win") {
  std::vector<Bytes> engines(12, 0);
  engines[4] = 60 * kMiB;
  engines[10] = 200 * kMiB;
  engines[11] = 900 * kMiB;
  const Replay result = one_layer(engines, 500 * kMiB, "pytorch-2.10", true);
  CHECK(result.peak_reserved_bytes == 202 * kMiB);
  CHECK(result.layers[0].workspace_bytes[0] == 60 * kMiB);
  CHECK(result.fallbacks == 0);
}

TEST_CASE("the search is a risk when a candidate does not fit or passes 2^32 bytes") {
  for (const char* framework : {"mxnet-0.10", "pytorch-2.10"}) {
    CHECK(one_layer({0, 4 * kGiB + 1}, 12 * kGiB, framework, true).risk);
    CHECK(one_layer({0, 2 * kGiB}, kGiB, framework, true).risk);
    CHECK(!one_layer({0, 4 * kGiB}, 12 * kGiB, framework, true).risk);
    CHECK(!one_layer({0, 4 * kGiB + 1}, 12 * kGiB, framework, false).risk);
  }
}

namespace {

// Up to 16 engines of any size, of which it gives no more than it is asked for.
class GrudgingEngines : public EngineSource {
 public:
  const Engines& engines(const CudnnOperation& operation, Engines::Depth depth) override {
    Dice dice(CudnnOperationHash()(operation));
    given_ = {.list = std::vector<Engine>(operation.is_convolution() ? dice.roll(1, 16) : 1), .depth = depth};
    for (size_t i = 0; i + 1 < given_.list.size(); ++i)
      given_.list[i].workspace_bytes = dice.roll(0, (i < Engines::kLeading ? 40 : 200) * kMiB);
    if (depth == Engines::Depth::leading) given_.list.resize(std::min(given_.list.size(), Engines::kLeading));
    if (depth == Engines::Depth::all) ++whole_lists;
    return given_;
  }

  int whole_lists = 0;

 private:
  Engines given_;
};

}  // namespace

TEST_CASE("a replay for the verdict alone chooses the same engines, and asks for fewer whole lists") {
  GrudgingEngines for_verdicts;
  GrudgingEngines for_everything;
  int failures = 0;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const Workload workload = workload_from(strf(
        "network:\n  - return x -> conv({}, 3) -> relu -> conv({}, 3) -> batch_norm -> conv(8, 1) -> mean\n"
        "training: {{autotune: on, allocator: {}}}",
        dice.roll(8, 40), dice.roll(8, 40), dice.pick({"default", "expandable"})));
    const Schedule schedule = schedule_of(workload, dice.roll(2, 16), {128, 128});
    for (int budget = 0; budget < 25; ++budget) {
      const Bytes capacity_bytes = schedule.floor_bytes + dice.roll(0, 250) * kMiB;
      const auto outcome = [&](GrudgingEngines& engines, bool verdict_only) {
        PaperDevice device(capacity_bytes);
        const Replay result = replay(schedule, workload, engines, device, {.verdict_only = verdict_only});
        return std::tuple(result.failure.has_value(), result.fallbacks, result.peak.allocated);
      };
      INFO("seed " << seed << ", capacity " << capacity_bytes);
      const auto expected = outcome(for_everything, false);
      CHECK(outcome(for_verdicts, true) == expected);
      failures += std::get<0>(expected) ? 1 : 0;
    }
  }
  CHECK(failures > 20);
  CHECK(for_verdicts.whole_lists < for_everything.whole_lists / 2);
}

}  // namespace plan::test
