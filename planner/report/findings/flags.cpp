#include "answer/findings/flags.hpp"
#include "report/findings/phrasebook.hpp"

namespace plan {
namespace {

const char* why_unused(UnusedFlag::Reason reason) {
  using enum UnusedFlag::Reason;
  switch (reason) {
    case batch_not_sought: return "the batch is not searched for";
    case nothing_sought: return "nothing is searched for";
    case no_split_sought: return "no split is searched for";
    case comparison_is_brief:
      return "a comparison has only each card's answer; plan for one of them with --gpu";
    case read_by_command: return "the command reads that setting itself, and plan try does not change it";
    case command_has_cudnn: return "on a visible card the command uses its own";
    case command_trains: return "the command trains";
    case input_follows_scales: return "with test scales, the input follows from --image and each scale";
    case image_is_for_tests:
      return "it is the size of test images, and this plan is for training. Give the training size with "
             "--input";
    case input_is_given: return "--input gives the network's input itself";
    case scales_on_one_gpu: return "test scales are planned for one GPU, with all the images on it";
    case network_recomputes:
      return "the network recomputes blocks by itself. Switch that off where its code or config switches it "
             "on";
    case no_block_helps: return "the network has no block whose recomputation would help";
    case no_rate_in_inference: return "inference has no learning rate";
    case no_rate_in_config:
      return "plan knows of no learning rate or schedule in this config. Name them with --bind "
             "learning_rate=KEY and --bind schedule=KEY";
    case no_gpu_to_plan_for: return "there is no GPU to plan for; name one with --gpu";
    case no_gpu_visible: return "no GPU is visible";
    case nothing_to_rehearse: return "only a setting that plan has found for a visible GPU is rehearsed";
    case no_ordinary_card: return "it is for an ordinary card that is named with --gpu";
    case nothing_imported: return "this plan imports nothing, so it runs none of your code";
    case planning_would_not_help: return "planning the job would not help with this cause";
    case no_such_doubt: return "no doubt is about that";
    case older_variable_only: return "this PyTorch reads only PYTORCH_CUDA_ALLOC_CONF";
  }
  return "";
}

std::string not_used(const std::string& flag, const std::string& reason) {
  return strf("{} was not used: {}", flag, reason);
}

}  // namespace

void add_flag_words(Phrasebook& book) {
  book.add<UnusedFlag>([](const auto& f) { return not_used(f.flag, why_unused(f.reason)); });
  book.add<UnusedOption>([](const auto& f) {
    return not_used(strf("{} {}", f.option->flag(), f.option->print(f.run.options)),
                    f.option->why_unused(f.run));
  });
  book.add<UnusedLimit>([](const auto& f) {
    return not_used(
        f.flag,
        strf("it limits a search for the largest batch, and this plan keeps a batch of {}. {}", f.batch,
             f.batch_is_given ? "Leave the batch out to search" : "Give another with --batch"));
  });
  book.add<UnusedBinding>([](const auto& f) {
    return strf("--bind {}: neither the config nor its bases have {}, so nothing was read from it", f.setting,
                in_quotes(f.key));
  });
  book.add<UnusedGpus>(
      [](const auto&) { return "only the first GPU was used: inference is planned for one GPU"; });
  book.add<NothingToWrite>([](const auto&) {
    return "no file was written, since there is no GPU to plan for; name one with --gpu";
  });
  book.add<NoBfloat16>([](const auto& f) {
    return strf(
        "--precision {0} was not used: {1} has no {0}, so this plan is for fp32. Name another with "
        "--framework",
        name_of(f.precision), f.framework);
  });
  book.add<AllocatorOverruled>([](const auto& f) {
    return not_used(strf("{} in {}", in_quotes("expandable_segments:" + f.value), f.variable),
                    strf("this plan is for the {} allocator, as asked, so change it before you train",
                         name_of(f.planned)));
  });
}

}  // namespace plan
