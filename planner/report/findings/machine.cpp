#include "answer/findings/machine.hpp"
#include "card/card_names.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"

namespace plan {
namespace {

// With a limit of its own PyTorch empties its cache in time, so the job may hold more.
std::string how_to_limit(const GpuAnswer& gpu) {
  const Budget& budget = gpu.memory.budget;
  const Bytes total_bytes = std::max<Bytes>(gpu.gpu.card.total_bytes, 1);
  const int64_t percent = (100 * budget.capacity(Budget::kSteps - 1) - 1) / total_bytes;
  if (percent <= 0) return "";
  return strf(
      ". A larger job may fit if the script calls torch.cuda.set_per_process_memory_fraction(0.{:02}); "
      "plan for that with --allocator-limit {}MiB",
      percent, total_bytes * percent / 100 / kMiB);
}

// For a platform that has an allocator limit as its remedy.
std::string about_the_cache(const GpuAnswer& gpu) {
  const Budget& budget = gpu.memory.budget;
  if (budget.when_full == WhenFull::overruns)
    return "PyTorch never empties its cache there, and this plan counts all of that" + how_to_limit(gpu);
  return strf(
      "This plan holds only if the script limits PyTorch to {}, with "
      "torch.cuda.set_per_process_memory_fraction({:.3f})",
      format_bytes(budget.bytes),
      static_cast<double>(budget.bytes) / static_cast<double>(gpu.gpu.card.total_bytes));
}

std::string variable_in_words(const UnmodelledVariable& fact) {
  if (fact.key.empty()) return strf("{}={}", fact.variable, in_quotes(fact.value));
  return strf("{} in {}", in_quotes(strf("{}:{}", fact.key, fact.value)), fact.variable);
}

}  // namespace

void add_machine_words(Phrasebook& book) {
  book.add<NoCard>([](const auto&) {
    return "no GPU is visible and none is named, so the job's memory was not judged. Name its cards, as in "
           "--gpu 2x3090";
  });
  book.add<CardSoldInSizes>([](const auto& f) {
    return strf(
        "{} is sold in several sizes, and this plan is for {} GB. For another size, name it: --gpu {}",
        in_quotes(f.typed_name), f.size_gb, join(f.other_names, " or "));
  });
  book.add<CardMemoryDerived>([](const auto& f) {
    return strf(
        "the usable memory of the {}, {}, is derived from its size and errs on the low side. To use your own "
        "figure, which torch.cuda.mem_get_info() shows, write --gpu {}:SIZE",
        f.card.name, format_bytes(f.card.total_bytes), short_name(f.card));
  });
  book.add<CardChipBorrowed>([](const auto& f) {
    return strf("the {} is taken to have the chip of the {}, the largest of that capability", f.card,
                f.pattern);
  });
  book.add<GpuUnavailable>([](const auto& f) { return f.error; });
  book.add<NoPublishedBuild>([](const auto& f) {
    return strf(
        "the published builds of {} do not support the {}, so this holds only for a build of your own. Name "
        "the version that you will run with --framework",
        f.framework, f.card);
  });
  book.add<NoKernels>([](const auto& f) {
    return strf(
        "your {} has no kernels for the {}, which is sm_{}; it was built for {}. The job would stop with 'no "
        "kernel image is available'. Install a build that has them. If the job will run with such a build, "
        "{}",
        f.framework, f.card.name, f.card.capability, join(f.architectures, ", "),
        f.will_run_the_job ? "add " + ignore_flag("unsupported-card") : "name its version with --framework");
  });
  book.add<UnderWsl>([](const auto& f) {
    return "under WSL a full card spills into the host's memory, which makes the job many times slower and "
           "raises no error. " +
           about_the_cache(f.gpu);
  });
  book.add<CommonCardsUnderWsl>([](const auto&) {
    return "these cards are planned as under WSL, where PyTorch's whole cache has to fit";
  });
  book.add<NamedCardOutsideWsl>([](const auto&) {
    return "this is WSL, but the named card is planned as under Linux. If the job is to run here, add --wsl "
           "or leave --gpu out";
  });
  book.add<OnMigSlice>([](const auto& f) {
    return strf(
        "on a MIG slice PyTorch may fail with an NVML assertion where it would otherwise run a layer with "
        "less workspace, so this plan leaves every layer its whole workspace{}",
        f.has_several ? ". A trainer can seldom use several slices for one job, so check that yours can"
                      : "");
  });
  book.add<SharedMemory>([](const auto& f) {
    const Gpu& gpu = f.gpu.gpu;
    return strf(
        "the {} shares the host's memory, so a job that takes too much gets no error and can freeze the "
        "machine. This plan uses at most {} of the {}; the rest has to hold the system, the trainer's own "
        "process and its data loaders{}. {}",
        gpu.card.name, format_bytes(gpu.free_bytes), format_bytes(gpu.card.total_bytes),
        gpu.ordinal ? ", and CUDA counts cached files as taken" : "", about_the_cache(f.gpu));
  });
  book.add<NoCudnn>([](const auto& f) {
    return strf("workspace is estimated by formula: {}. {}", f.error,
                how_to_get_cudnn(f.card, f.failed_version));
  });
  book.add<CudnnPassedOver>([](const auto& f) {
    return strf("the figures are those of cuDNN {}, since the one that comes first failed: {}", f.version,
                f.error);
  });
  book.add<NotMeasured>([](const auto& f) { return f.error; });
  book.add<NotRehearsed>([](const auto&) {
    return "the plan was not rehearsed, since that would fill memory that the host shares. To rehearse it "
           "all the same, add --rehearse";
  });
  book.add<SteppedDown>([](const auto& f) {
    return strf(
        "a batch of {} {} when rehearsed on GPU {}{}, so the plan steps down to a budget of {}", f.chunk,
        f.lacked_room_for_kernel ? "left no room for cuDNN to load a kernel" : "ran out of memory",
        f.gpu_entry, f.layer.empty() ? "" : " at " + in_quotes(f.layer), format_bytes(f.budget_bytes));
  });
  book.add<FailedOnCard>([](const auto& f) {
    return f.error +
           ". Training would probably meet the same fault; try another cuDNN or driver. The figures here are "
           "predicted, as with --no-measure, and no config was written";
  });
  book.add<UnmodelledVariable>([](const auto& f) {
    return strf(
        "the environment has {}, which changes the memory in a way that plan does not model, so this plan is "
        "for a run without it. plan try runs the job with it. Otherwise unset it, or add {}",
        variable_in_words(f), ignore_flag(f.key.empty() ? f.variable : f.key));
  });
  book.add<RefusedVariable>([](const auto& f) {
    return strf("{} will refuse {} in {}. {}; or if the job runs without that variable, add {}", f.framework,
                in_quotes("expandable_segments:" + f.value), f.variable,
                f.has_the_setting ? "Write True or False" : "Leave it out", ignore_flag(f.variable));
  });
}

}  // namespace plan
