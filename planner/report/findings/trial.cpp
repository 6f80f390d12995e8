#include "answer/findings/trial.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"

namespace plan {
namespace {

std::string shortage_in_launch(const ShortInLaunch& fact) {
  const Shortage& shortage = fact.shortage;
  const std::string run = describe(fact.setting);
  const std::string card = card_in_words(shortage);
  const std::string missing = format_bytes(shortage.missing_bytes);
  const std::string margin = format_bytes(shortage.margin_bytes);
  if (shortage.only_in_margin) {
    return strf(
        "{} runs on {} with all its memory, but not with the margin of {} held back. To be safe, use a "
        "smaller batch or input; or accept the risk with --margin 0",
        run, card, margin);
  }
  switch (fact.sign) {
    case ShortInLaunch::Sign::recovered:
      return strf(
          "{} ran on {}, but only by recovering from a full card, which PyTorch cannot do on this kind of "
          "machine. Use a smaller batch or input",
          run, card);
    case ShortInLaunch::Sign::other_budget:
      return strf(
          "{} ran on {}, but only by luck: with slightly more or less free memory, the allocator's blocks "
          "fall so that it runs out. Use a smaller batch or input",
          run, card);
    case ShortInLaunch::Sign::whole_pass:
      return strf(
          "{} runs out of memory on {} in {}, as results pile up over a whole pass. {} is missing, counting "
          "the margin of {}. Move what the loop keeps to the CPU, with .detach().cpu(), or reduce it batch "
          "by batch",
          run, card, phase_in_words(shortage.phase), missing, margin);
    case ShortInLaunch::Sign::ran_out: break;
  }
  const std::string extent =
      fact.shows_whole_need
          ? strf("Over the whole run {} is missing, counting the margin of {}", missing, margin)
          : strf(
                "At least {} is missing, counting the margin of {}, and the figures here go only as far as "
                "the trial did{}",
                missing, margin,
                fact.is_simulated
                    ? ""
                    : ". To learn all that it needs, and what would help, simulate the card with --gpu");
  return strf(
      "{} runs out of memory on {} in {}{}. {}. {}", run, card, phase_in_words(shortage.phase),
      shortage.layer.empty() ? "" : ", at " + in_quotes(shortage.layer), extent,
      shortage.only_in_validation
          ? "Validate on fewer or smaller images, under torch.no_grad(), and keep the results on the CPU"
          : "Use a smaller batch or input, or a larger card");
}

std::string as_at(const std::vector<Location>& places) {
  constexpr size_t kMostPlaces = 3;
  Strings names;
  for (size_t i = 0; i < std::min(places.size(), kMostPlaces); ++i)
    names.push_back(strf("{}:{}", split(places[i].file, '/').back(), places[i].line));
  if (places.size() > kMostPlaces) names.push_back(strf("{} more", places.size() - kMostPlaces));
  return names.empty() ? "" : strf(" (as at {})", printable(join(names, ", ")));
}

}  // namespace

void add_trial_words(Phrasebook& book) {
  book.add<ShortInLaunch>([](const auto& f) { return shortage_in_launch(f); });
  book.add<IndexLimitInLaunch>([](const auto& f) {
    return strf(
        "with {}, a tensor is too large for a kernel to index, however much memory there is ({}). Use a "
        "smaller batch or input",
        describe(f.setting), in_quotes(f.error));
  });
  book.add<PileProjected>([](const auto& f) {
    return strf(
        "memory rose by {} with each batch of this loop, which is {} over its {} batches{}. The trial saw {} "
        "of them, and the rest are counted too. To launch the whole pass instead, add --steps {}",
        format_bytes(f.batch_bytes),
        format_bytes(scaled_by(f.batch_bytes, static_cast<double>(f.whole_batches))), f.whole_batches,
        f.is_joined ? ", and each join holds that twice" : "", f.seen_batches, f.whole_batches);
  });
  book.add<StillRising>([](const auto& f) {
    return strf(
        "memory was still rising here, by {0} with each {1}, when the trial stopped after {2}. There is room "
        "for about {3} more, and plan does not know when it ends. Move what the loop keeps to the CPU. If it "
        "ends or lets go within N {1}s, add --steps N; or to accept it, add {4}",
        format_bytes(f.rise_bytes), f.counts_calls ? "call" : "step", f.seen, format_count(f.room_for),
        ignore_flag("still-rising"));
  });
  book.add<CallsCutOff>([](const auto& f) {
    return strf(
        "the trial stopped after {} calls with no backward pass, in which memory was steady. {} not counted; "
        "to go on for N calls, add --steps N",
        f.calls,
        f.trains ? "The rest of them, and the training that follows, are" : "The rest of the run is");
  });
  book.add<PassTooShort>([](const auto& f) {
    return strf(
        "each pass was cut to {}, which is too few to show memory that piles up. That takes --steps {} or "
        "more",
        counted(f.batches, "step"), f.least_batches);
  });
  book.add<SizesFromData>([](const auto& f) {
    return strf(
        "the size of a tensor here follows from the data or from the network's output{}. The trial saw a few "
        "batches and {}. Batches with more objects need more, and so does a trained detector; leave room for "
        "that with a larger --margin",
        as_at(f.other_places),
        f.is_simulated ? "noise in place of that output" : "the network at the start of training");
  });
  book.add<VaryingInput>([](const auto&) {
    return "the size of this input changed from step to step, and the trial saw only a few. A batch of "
           "larger images needs more; see more of them with --steps";
  });
  book.add<NoValidation>([](const auto&) {
    return "the trial saw no validation after training, so its memory is not counted. If the script "
           "validates later, make it do so sooner for the trial, or raise --steps";
  });
  book.add<ValidationNotReached>([](const auto& f) {
    return strf(
        "{} in {} backward passes, so the script has a validation that is not counted. Make it validate "
        "sooner for the trial, or if it does so after N steps, add --steps N. If this job never validates, "
        "add {}",
        f.is_loader ? "the loader that is made here was never used" : "this call of eval() never ran",
        f.backward_passes, ignore_flag("no-validation"));
  });
  book.add<IdleOptimizer>([](const auto& f) {
    return strf(
        "{} in {} backward passes, so its state and its part of the training are not counted. Make it start "
        "at once for the trial, or if it starts after N steps, add --steps N. If it never steps, add {}",
        f.optimizers == 1 ? "the command never stepped its optimizer"
                          : strf("{} of the command's {} optimizers took no step", f.idle, f.optimizers),
        f.backward_passes, ignore_flag("idle-optimizer"));
  });
  book.add<BatchNotTaken>([](const auto& f) {
    return strf(
        "the command was given {}, but its network got {} at a time, so that batch was not judged. See that "
        "the script uses the value. If it is meant to take {} whatever it is given, add {}",
        describe(f.setting), counted(f.images, "image"), f.images, ignore_flag("batch"));
  });
  book.add<SizeNotTaken>([](const auto& f) {
    return strf(
        "the command was given {}, but its network got images of {}, so that size was not judged. See that "
        "the script uses the value. If it resizes them inside the network, add {}",
        describe(f.setting), format_size(f.seen), ignore_flag("size"));
  });
  book.add<DataTooSmall>([](const auto& f) {
    return strf(
        "the search stopped at {}, since the command makes no larger batch from its data. The GPU may hold "
        "more",
        describe(f.setting));
  });
  book.add<CommandUsesFewerGpus>(
      [](const auto& f) { return strf("the command used {} of the {} GPUs", f.used, f.gpus); });
  book.add<SpareCudnn>([](const auto& f) {
    return strf(
        "the workspace is that of cuDNN {}, since the command's own cuDNN {} cannot be asked about a "
        "simulated {}",
        f.version, f.own_version, f.card);
  });
  book.add<KeptFromNetwork>([](const auto& f) {
    return strf(
        "the command was kept from reaching {}, and went on without. If it would have fetched a network or "
        "data there, add --allow-network",
        printable(join(f.places, ", ")));
  });
}

}  // namespace plan
