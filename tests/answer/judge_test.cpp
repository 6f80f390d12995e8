// Each rule of the judge is fed evidence that breaks it.
#include "answer/judge.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "answer/findings/reading.hpp"
#include "answer/findings/rules.hpp"
#include "answer/findings/trial.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

// A batch of 8 that needs 600 of 1000 MiB, with a margin of 50. That leaves 350 to spare.
Evidence roomy_run(Findings findings = {}) {
  GpuAnswer gpu{
      .chunk = 8,
      .memory = {.budget = {.bytes = 1000 * kMiB, .margin_bytes = 50 * kMiB, .context_bytes = 100 * kMiB}}};
  gpu.memory.lean_peak.allocated[0] = 500 * kMiB;
  return {.gpus = {gpu}, .findings = std::move(findings)};
}

Ruling ruling_on(const Findings& findings, const Strings& ignored = {}) {
  return judge(roomy_run(findings), ignored).ruling;
}

std::string codes_in(const Findings& findings) {
  Strings codes;
  for (const Finding& finding : findings) codes.push_back(finding.code());
  return join(codes, " ");
}

const UnreadKey kUnreadSize{.entry = {"data.img_size", "640"}, .kind = "size"};

}  // namespace

TEST_CASE("a run fits whatever its risks and notes") {
  const Answer answer = judge(roomy_run({NoValidation{}, AssumedLoss{"a loss"}, DataTooSmall{}}), {});
  CHECK(answer.fits());
  CHECK(codes_in(answer.ruling.findings) == "no-validation assumed-loss small-data");
}

TEST_CASE("each kind of doubt withholds the verdict") {
  const Finding doubt = GENERATE(as<Finding>{}, kUnreadSize, UnreadBase{"base.py"}, BatchNotTaken{{64}, 8},
                                 ValidationNotReached{}, StillRising{}, IdleOptimizer{1, 2},
                                 NoKernels{.will_run_the_job = true});
  const Answer answer = judge(roomy_run({doubt}), {});
  CHECK(answer.ruling.verdict == Verdict::not_established);
  CHECK_FALSE(answer.fits());
  CHECK(answer.fits_as_judged());
}

TEST_CASE("a fault beats a doubt, which is still named after it") {
  const Ruling ruling = ruling_on({NoValidation{}, kUnreadSize, ChunksMissBatch{3, 2}});
  CHECK(ruling.verdict == Verdict::does_not_fit);
  CHECK(codes_in(ruling.findings) == "chunk-sum unread-setting no-validation");
}

TEST_CASE("the obstacle is the gravest of the faults, in a replay as in a launch") {
  const ShortInReplay in_margin{.shortage = {.only_in_margin = true}};
  const ShortInLaunch in_validation{.shortage = {.only_in_validation = true}};
  CHECK(ruling_on({in_margin}).obstacle == Obstacle::margin);
  CHECK(ruling_on({in_margin, in_validation}).obstacle == Obstacle::validation);
  CHECK(ruling_on({ChunksMissBatch{}, in_validation}).obstacle == Obstacle::rule);
  CHECK(ruling_on({ChunksMissBatch{}, ShortInLaunch{}}).obstacle == Obstacle::memory);
  CHECK(ruling_on({IllegalInput{}, ShortInReplay{}}).obstacle == Obstacle::input_size);
}

TEST_CASE("a GPU that is short is no fit, even if no finding says so") {
  Evidence evidence = roomy_run();
  evidence.gpus[0].memory.missing_bytes = 1;
  CHECK(judge(evidence, {}).ruling.verdict == Verdict::does_not_fit);
}

TEST_CASE("without a card nothing fits, and only a fault settles it") {
  CHECK(judge({}, {}).ruling.verdict == Verdict::not_established);
  CHECK(judge_without_gpus({}, true, {"no-card"}).verdict == Verdict::not_established);
  CHECK(codes_in(judge_without_gpus({ChunksMissBatch{}}, true, {}).findings) == "chunk-sum");
  CHECK(judge_without_gpus({}, false, {}).findings.empty());
}

TEST_CASE("what is ignored settles the doubt that it names, and no other finding") {
  for (const char* typed : {"data.img_size", "img_size", "IMG-SIZE", "--img-size", "data"}) {
    const Ruling ruling = ruling_on({kUnreadSize}, {typed});
    CHECK(std::tuple(ruling.verdict, ruling.ignored) == std::tuple(Verdict::fits, Strings{typed}));
  }
  for (const char* typed : {"size", "img", "unread-setting", "-"})
    CHECK(codes_in(ruling_on({kUnreadSize}, {typed}).findings) == "unread-setting unused-flag");
  CHECK(ruling_on({kUnreadSize, UnreadBase{"base.py"}}, {"img_size"}).verdict == Verdict::not_established);
  CHECK(ruling_on({ChunksMissBatch{}}, {"chunk-sum"}).verdict == Verdict::does_not_fit);
}

TEST_CASE("a batch for validation is no doubt while the training batch covers it") {
  const auto verdict_with = [](int64_t batch, Validation validation) {
    Evidence evidence = roomy_run({UnreadKey{.entry = {"val_batch"}, .validation_batch = batch}});
    evidence.assumed.run.options.validation = validation;
    return judge(evidence, {}).ruling.verdict;
  };
  CHECK(verdict_with(8, Validation::no_grad) == Verdict::fits);
  CHECK(verdict_with(9, Validation::no_grad) == Verdict::not_established);
  CHECK(verdict_with(8, Validation::none) == Verdict::not_established);
}

TEST_CASE("a risk is set aside only where the room beyond the margin covers it") {
  CHECK(codes_in(ruling_on({VaryingInput{350 * kMiB}}).covered_risks) == "data-dependent");
  CHECK(codes_in(ruling_on({VaryingInput{351 * kMiB}}).findings) == "data-dependent");
  CHECK(ruling_on({HungryAutotuning{.workspace_bytes = kMiB, .is_guarded = true}}).findings.empty());
  CHECK(codes_in(ruling_on({HungryAutotuning{.workspace_bytes = kMiB}}).findings) == "autotune");
}

}  // namespace plan::test
