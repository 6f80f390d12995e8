// One row for each type of finding.
#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "answer/findings/rules.hpp"
#include "answer/findings/speed.hpp"
#include "answer/findings/trial.hpp"
#include "answer/findings/writing.hpp"
#include "base/pattern.hpp"
#include "report/findings/phrasebook.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

struct Sample {
  Finding finding;
  const char* label;
  const char* words;
};

std::vector<Sample> samples() {
  const Shortage shortage{.card = "T4", .missing_bytes = 3 * kGiB};
  const GpuAnswer gpu{.gpu = named_gpus({"t4"})[0], .memory = {.budget = {.bytes = kGiB}}};
  const KeyAndValue key{"a.b", "32"};
  return {
      {NoSuchGpu{{0, 3}, 1}, "fault chunk-count", "GPU 0,3, but the machine has 1 GPU,"},
      {ChunksMissBatch{3, 2}, "fault chunk-sum", "add up to 3, but the batch is 2. Set the batch to 3"},
      {ChunksMissGpus{8, 1}, "fault chunk-count", "there are 8 chunks for 1 GPU,"},
      {UnevenChunks{{2, 4}, true}, "fault chunk-split",
       "as 2,4, since it shares the batch evenly after the first GPU"},
      {IndivisibleBatch{3}, "fault chunk-split", "a multiple of 3"},
      {ChunkTooSmall{1, 2}, "fault chunk-too-small", "get 1 image, but this model needs at least 2"},
      {OneValuePerChannel{"bn"}, "fault chunk-too-small", "batch norm 'bn'"},
      {IllegalInput{IllegalInput::Cause::side, {300, 300}, {}, 300, {256, 320}}, "fault input-size",
       "a side of 300. Use 256 or 320"},
      {WrongOutput{{64, 64}, {511, 511}, {128, 128}}, "fault output-size",
       "is 64x64, but an input of 511x511 gives 128x128"},
      {RequiredScaleMissing{1}, "fault test-scales", "must include 1."},
      {SeveralScales{}, "fault test-scales", "exactly one"},
      {TooManyElements{"stem"}, "fault index-limit", "'stem' has 2^31"},
      {NothingWithinLimits{}, "fault out-of-memory", "relax --max-batch"},
      {ShortInReplay{.shortage = shortage, .chunk = 9}, "fault out-of-memory",
       "a batch of 9 does not fit on the T4: 3.00 GiB is missing"},
      {HungryAutotuning{"stem", 2 * kGiB, kGiB, true, true, "pytorch-2.10"}, "risk autotune",
       "workspace of 2.00 GiB, with only 1.00 GiB free"},
      {EngineFallback{"stem", 6}, "note engine-fallback", "without that is 6"},
      {Recomputed{{.blocks = {"a", "b"}, .recomputed_share = 0.25}}, "note recomputed",
       "2 blocks in the backward pass, so 25%"},
      {FewerGpusHoldMore{true, 2, 10, 1, 30}, "note fewer-gpus",
       "all 2 GPUs together would hold only 10, where 1 of them holds a batch of 30"},
      {UnequalWeights{4, 10}, "note unequal-weights", "chunk of 4 counts 2.5 times as much"},
      {GpusLeftOut{1, 3, "1,2"}, "risk gpu-left-out", "CUDA_VISIBLE_DEVICES=1,2"},
      {PinAllowsLess{"pytorch-0.4", 5}, "risk pinned-framework", "only a batch of 5"},
      {Calibrated{{kGiB}}, "note calibrated", "is 1.00 GiB"},
      {FixedInput{{224, 224}}, "note fixed-size", "at 224x224 only, so no other size was tried"},
      {AssumedLoss{"cross entropy"}, "risk assumed-loss", "is for cross entropy"},
      {NoCard{}, "doubt no-card", "--gpu 2x3090"},
      {CardSoldInSizes{"4060 Ti", 8, {"4060ti-16gb"}}, "note card-assumed",
       "this plan is for 8 GB. For another size, name it: --gpu 4060ti-16gb"},
      {CardMemoryDerived{gpu.gpu.card}, "note card-assumed", "derived from its size"},
      {CardChipBorrowed{"sm89 card", "L40S"}, "note card-assumed",
       "sm89 card is taken to have the chip of the L40S"},
      {GpuUnavailable{"GPU 1 is busy"}, "risk gpu-unavailable", "GPU 1 is busy"},
      {NoPublishedBuild{"pytorch-0.4", "H200"}, "risk unsupported-card",
       "pytorch-0.4 do not support the H200"},
      {NoKernels{"pytorch-2.10", gpu.gpu.card, {"sm_80", "sm_90"}, true}, "doubt unsupported-card",
       "which is sm_75; it was built for sm_80, sm_90"},
      {UnderWsl{gpu}, "note wsl", "limits PyTorch to 1.00 GiB"},
      {CommonCardsUnderWsl{}, "note wsl", "as under WSL"},
      {NamedCardOutsideWsl{}, "note wsl", "add --wsl"},
      {OnMigSlice{true}, "risk mig", "several slices"},
      {SharedMemory{gpu}, "risk shared-memory", "the Tesla T4 shares the host's memory"},
      {NoCudnn{"none is there", gpu.gpu.card}, "risk no-cudnn", "none is there. To get a cuDNN"},
      {CudnnPassedOver{"9.10.2", "it crashed"}, "risk other-cudnn",
       "9.10.2, since the one that comes first failed: it crashed"},
      {NotMeasured{"no cuDNN runs on it"}, "risk not-measured", "no cuDNN runs on it"},
      {NotRehearsed{}, "risk not-measured", "add --rehearse"},
      {SteppedDown{8, false, "1", "stem", kGiB}, "note stepped-down",
       "8 ran out of memory when rehearsed on GPU 1 at 'stem'"},
      {FailedOnCard{"cuDNN failed"}, "fault device-fault", "cuDNN failed. Training"},
      {UnmodelledVariable{"CONF", "max_split_size_mb", "9"}, "doubt unread-setting",
       "--ignore max_split_size_mb"},
      {RefusedVariable{"CONF", "true", "pytorch-2.10", true}, "doubt unread-setting",
       "'expandable_segments:true' in CONF. Write True or False"},
      {UnusedFlag{"--wsl", UnusedFlag::Reason::no_ordinary_card}, "risk unused-flag",
       "--wsl was not used: it is for an ordinary card"},
      {UnusedOption{&run_option("ema"), {.mode = Mode::infer}}, "risk unused-flag",
       "--ema off was not used: it is about training"},
      {UnusedLimit{"--max-batch 8", 30, true}, "risk unused-flag",
       "keeps a batch of 30. Leave the batch out"},
      {UnusedBinding{"ema", "x"}, "risk unused-flag",
       "--bind ema: neither the config nor its bases have 'x'"},
      {UnusedGpus{}, "risk unused-flag", "only the first GPU"},
      {NothingToWrite{}, "risk unused-flag", "no file was written"},
      {NoBfloat16{Precision::amp_bf16, "torch7"}, "risk unused-flag", "torch7 has no amp-bf16"},
      {AllocatorOverruled{"CONF", "True", AllocatorKind::standard}, "risk unused-flag",
       "the default allocator"},
      {UnreadKey{{"--img-size", "640"}, "size", "the size"}, "doubt unread-setting",
       "--bind input_size=--img-size. If it decides no memory, add --ignore img-size"},
      {LayerWidthKey{key}, "doubt unread-setting", "'a.b' ('32') looks like the width of a layer"},
      {UnmodelledKey{key}, "doubt unread-setting", "--ignore a.b"},
      {ComputedKey{key, true}, "doubt unread-setting", "the usual network was planned"},
      {UnseenChange{"cfg"}, "doubt unread-setting", "--ignore cfg"},
      {UnseenFlags{"$@"}, "doubt unread-setting", "--ignore '$@'"},
      {UnconfirmedNetwork{"seg_hrnet"}, "doubt unread-setting", "--ignore seg_hrnet"},
      {UnreadBase{"a b.py"}, "doubt unread-setting", "--ignore 'a b.py'"},
      {UnreadBase{"a.py", "--cfg", true}, "doubt unread-setting",
       "the folder that the script is started from"},
      {UnknownValue{key, 7, "batch", false, 128}, "doubt unknown-value",
       "on line 7 runs with, and took the largest, 128. Write it out, or give it with --batch"},
      {UnknownValue{key, 7, "depth", true}, "doubt unknown-value",
       "took the usual value. Write it out, or give it with --set depth=VALUE"},
      {UnreadCommand{}, "doubt unread-setting", "--ignore eval"},
      {UnclaimedBatch{"a.py -b"}, "doubt whose-batch", "that many, add --bind 'batch_per_gpu=a.py -b'"},
      {DefaultTaken{key, "N"}, "note default-taken", "without N in its environment"},
      {SeveralMachines{3, 12, 240, true}, "note machines",
       "on 3 machines, with 12 processes and a batch of 240"},
      {GrantedGpus{"--gres", 1, 4}, "note fewer-gpus",
       "granted 1 GPU, so this plan is for that many of the 4"},
      {MissingBase{"a.py"}, "risk missing-base", "base file 'a.py'"},
      {DeadVariable{key, {"c.d", "64"}, {"base.py", 3}, true}, "risk unread-setting",
       "What runs is 64, in 'c.d' at base.py:3"},
      {TakesOneGpu{key, 4}, "note fewer-gpus", "one of the 4"},
      {UnreadableScales{"it is computed", true}, "doubt test-scales",
       "it is computed, so the test scales were not checked"},
      {AtTestScales{SeveralScales{}, Size{8, 9}, true}, "risk test-scales",
       "on 8x9 images, this trainer takes exactly one"},
      {OtherNetwork{"it trains 'x'"}, "fault other-network", "it trains 'x'"},
      {LoggedCause{"not-memory", Severity::note, "A warning."}, "note not-memory", "A warning."},
      {UneditableValue{"it is computed", UneditableValue::Task::type_value, "7", true}, "fault manual-edit",
       "it is computed. Type 7 there"},
      {KeyAgainstFlag{key, "precision", "amp-fp16", "16-mixed", true}, "fault manual-edit",
       "Change it to 16-mixed"},
      {FlagNotInConfig{"ema", "on", "--ema on"}, "risk manual-edit", "give plan check --ema on"},
      {ParameterAgainstConfig{"window", "769", "Set it", true}, "fault manual-edit",
       "window 769, and the config does not say that. Set it"},
      {CheckpointLinesNeeded{}, "risk manual-edit", "added the lines"},
      {LeftAfterWriting{SeveralScales{}}, "risk manual-edit",
       "no flag for the job: this trainer takes exactly one"},
      {UncheckableAfterWriting{"it has no batch"}, "risk manual-edit",
       "no flag for the job: it has no batch"},
      {ConfigUnchanged{}, "note unchanged", "already says this"},
      {ConfigRenamed{"a.json", "b.json"}, "risk config-renamed",
       "'b.json' will not train under that name. Keep the name 'a.json'"},
      {WrittenAsYaml{"a.py"}, "risk file-format", "'a.py' is YAML"},
      {BatchChanged{{.old_batch = 8, .new_batch = 2, .rate_factor = 0.25}, {{"lr", {0.5}}}},
       "note batch-changed",
       "by 0.25 and a schedule counted in iterations by 4. That gives lr = 0.5. Add --rescale"},
      {ShortInLaunch{shortage, {9}, ShortInLaunch::Sign::whole_pass}, "fault out-of-memory",
       "pile up over a whole pass. 3.00 GiB is missing"},
      {IndexLimitInLaunch{{9}, "INT_MAX"}, "fault index-limit", "with batch 9"},
      {PileProjected{16 * kMiB, 4, 640}, "note piles-up", "10.00 GiB over its 640 batches"},
      {StillRising{16 * kMiB, 48, false, 1200}, "doubt still-rising",
       "16 MiB with each step, when the trial stopped after 48. There is room for about 1,200 more"},
      {CallsCutOff{512}, "risk cut-off", "after 512 calls"},
      {PassTooShort{2, 4}, "risk cut-off", "--steps 4 or more"},
      {SizesFromData{{{"a/b.py", 3}}}, "risk data-dependent", "(as at b.py:3)"},
      {VaryingInput{}, "risk data-dependent", "changed from step to step"},
      {NoValidation{}, "risk no-validation", "saw no validation"},
      {ValidationNotReached{true, 2048}, "doubt no-validation", "never used in 2048 backward passes"},
      {IdleOptimizer{1, 2, 24}, "doubt idle-optimizer", "1 of the command's 2 optimizers took no step in 24"},
      {BatchNotTaken{{64}, 8}, "doubt unread-setting", "given batch 64, but its network got 8 images"},
      {SizeNotTaken{{2, Size{64, 64}}, {32, 32}}, "doubt unread-setting",
       "batch 2 at 64x64, but its network got images of 32x32"},
      {DataTooSmall{{11}}, "note small-data", "stopped at batch 11"},
      {CommandUsesFewerGpus{1, 2}, "note fewer-gpus", "used 1 of the 2"},
      {SpareCudnn{"9.10.2", "9.19.0", "V100"}, "risk other-cudnn",
       "9.10.2, since the command's own cuDNN 9.19.0"},
      {SlowSplit{.cards = {"RTX 3090"}, .images_per_second = 524, .images_per_second_now = 198},
       "risk slow-split", "One RTX 3090 alone would train an estimated 520 images a second instead of 200"},
      {KeptFromNetwork{{"example.org"}}, "risk no-network", "reaching example.org"},
  };
}

}  // namespace

TEST_CASE("each finding has its severity, its code and its facts in words") {
  for (const auto& [finding, label, words] : samples()) {
    CHECK(strf("{} {}", name_of(finding.severity()), finding.code()) == label);
    const std::string message = message_of(finding);
    INFO(message);
    CHECK(has_text(message, words));
  }
}

TEST_CASE("each doubt ends with what to type") {
  for (const Sample& sample : samples()) {
    if (sample.finding.severity() != Severity::doubt) continue;
    const std::string message = message_of(sample.finding);
    INFO(message);
    CHECK(Pattern(" --[a-z-]+( '[^']*'| [^ ]*)?$").find(message));
  }
}

}  // namespace plan::test
