#include "answer/findings/memory.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"
#include "schedule/framework.hpp"

namespace plan {
namespace {

std::string way_out_of(const ShortInReplay& fact) {
  const char* without = "train without validation (--validation none) and test afterwards";
  switch (fact.way_out) {
    case WayOut::validate_without_gradients:
      return "run validation under torch.no_grad() (--validation no-grad)";
    case WayOut::validate_fewer_images: return strf("validate on fewer images at a time, or {}", without);
    case WayOut::validate_part_of_image:
      return strf("validate on less than the whole {} image, which the training batch does not change, or {}",
                  format_size(fact.test_image), without);
    case WayOut::smaller_scale: return "use a smaller scale";
    case WayOut::relax_multiple: return "relax --multiple-of";
    case WayOut::smaller_batch: return "use a smaller batch";
    case WayOut::smaller_input:
      return "use a smaller input or a larger card, since no GPU can take fewer images";
    case WayOut::larger_card: break;
  }
  return "use a larger card, since neither the batch nor the input can be smaller";
}

std::string what_is_missing(const ShortInReplay& fact) {
  const Shortage& shortage = fact.shortage;
  const std::string run =
      fact.mode == Mode::infer ? "testing at " + format_size(fact.input) : strf("a batch of {}", fact.chunk);
  const std::string card = card_in_words(shortage);
  const std::string missing = format_bytes(shortage.missing_bytes);
  const std::string margin = format_bytes(shortage.margin_bytes);
  if (shortage.only_in_margin) {
    return strf(
        "{} leaves less than the margin on {}: it should run, but {} is missing to keep {} free{}. To be "
        "safe, {}; or accept the risk with --margin 0",
        run, card, missing, margin, shortage.only_in_validation ? " in validation" : "", way_out_of(fact));
  }
  const std::string verdict = shortage.only_in_validation
                                  ? strf("trains on {}, but its validation does not fit", card)
                                  : "does not fit on " + card;
  return strf("{} {}: {} is missing, counting the margin of {}. It runs out in {}{}{}. {}", run, verdict,
              missing, margin, phase_in_words(shortage.phase),
              shortage.layer.empty() ? "" : ", at " + in_quotes(shortage.layer),
              shortage.in_autotuning ? ", while cuDNN autotunes it" : "", capitalized(way_out_of(fact)));
}

}  // namespace

void add_memory_words(Phrasebook& book) {
  book.add<ShortInReplay>([](const auto& f) {
    return strf(
        "{}{}{}", f.is_nearest_input ? strf("at {}, ", format_size(f.input)) : "",
        f.least_batch ? strf("the smallest batch that this job can take is {}, and ", *f.least_batch) : "",
        what_is_missing(f));
  });
  book.add<HungryAutotuning>([](const auto& f) {
    return strf(
        "{}cuDNN's autotuning is a risk. At {}, one of the algorithms that it tries wants a workspace of {}, "
        "{}. {} If it fails there, set {}",
        f.tensors_fit ? "the tensors fit, but " : "", in_quotes(f.layer), format_bytes(f.workspace_bytes),
        f.room_bytes ? strf("with only {} free", format_bytes(*f.room_bytes))
                     : "which is more than 32 bits can count",
        f.is_guarded ? "PyTorch should skip such an algorithm."
                     : "That may stop the job with an error, though this has not been proved.",
        parse_framework(f.framework).autotune_off_line());
  });
  book.add<EngineFallback>([](const auto& f) {
    return strf(
        "this fits only because cuDNN runs layers such as {} in another way, which needs less workspace and "
        "may be slower{}",
        in_quotes(f.layer),
        !f.batch_without       ? ""
        : *f.batch_without > 0 ? strf(". The largest batch without that is {}", *f.batch_without)
                               : ". No batch fits without that");
  });
  book.add<Recomputed>([](const auto& f) {
    return strf("this plan is for a run that recomputes {} in the backward pass, so {}",
                counted(std::ssize(f.checkpoint.blocks), "block"), checkpoint_cost(f.checkpoint));
  });
  book.add<UnequalWeights>([](const auto& f) {
    return strf(
        "this trainer takes the mean of the GPUs' losses, so an image in the chunk of {} counts {:.3g} times "
        "as much as one in the chunk of {}",
        f.least_chunk, static_cast<double>(f.most_chunk) / static_cast<double>(f.least_chunk), f.most_chunk);
  });
  book.add<FewerGpusHoldMore>([](const auto& f) {
    return strf("{}all {} GPUs together would hold only {}, where {} of them {} a batch of {}",
                f.splits_evenly ? "this trainer gives every GPU the same number of images, so " : "",
                f.all_gpus, f.batch_on_all, f.gpus, f.gpus == 1 ? "holds" : "hold", f.batch);
  });
  book.add<GpusLeftOut>([](const auto& f) {
    const std::string what =
        f.left_out > 0 && f.is_by_speed
            ? strf("{} of the {} GPUs {} left out, since the fastest split that fits does without {}",
                   f.left_out, f.gpus, f.left_out == 1 ? "is" : "are", f.left_out == 1 ? "it" : "them")
        : f.left_out == 0
            ? "the GPUs have to change places, since the first does extra work for the others "
              "and has too little room for it"
            : strf("{} of the {} GPUs {} left out, having too little memory or no images to take", f.left_out,
                   f.gpus, f.left_out == 1 ? "is" : "are");
    if (!f.trainer_lists_gpus)
      return strf("{}. Start the trainer with CUDA_VISIBLE_DEVICES={}", what, shell_word(f.devices));
    return strf(
        "{}. The trainer's own list of GPUs becomes {}, so start it with the same GPUs visible as now", what,
        shell_word(f.devices));
  });
  book.add<PinAllowsLess>([](const auto& f) {
    return strf("the trainer pins {0}, which would allow {1}. If you run that version, add --framework {0}",
                f.framework, f.batch > 0 ? strf("only a batch of {}", f.batch) : "no batch at all");
  });
  book.add<Calibrated>([](const auto& f) {
    return strf("from what you observed, the overhead outside the allocator is {}{}{}",
                format_bytes(f.overhead.fixed_bytes),
                f.overhead.per_image_bytes > 0
                    ? strf(" plus {} an image", format_bytes(f.overhead.per_image_bytes))
                    : "",
                f.saw_too_little ? ". You saw less than the allocator alone should take, so the reading may "
                                   "have missed the peak, or the settings differ from your run"
                                 : "");
  });
  book.add<FixedInput>([](const auto& f) {
    return strf(
        "the network is described at {} only, so no other size was tried. If it is an import, another size "
        "is planned with --input HxW",
        format_size(f.input));
  });
  book.add<AssumedLoss>([](const auto& f) {
    return strf(
        "the module came without a loss, so this plan is for {}. If you train with another, use --model "
        "FILE.py:CALLABLE with a callable that returns the module and the loss",
        printable(f.loss));
  });
}

}  // namespace plan
