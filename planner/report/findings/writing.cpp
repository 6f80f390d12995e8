#include "answer/findings/writing.hpp"
#include <map>
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"

namespace plan {
namespace {

std::string task_of(const UneditableValue& fact) {
  using enum UneditableValue::Task;
  switch (fact.task) {
    case none: break;
    case type_value: return strf(". Type {} there yourself", fact.value);
    case change_or_drop_flag: return ". Change it there yourself, or leave the flag out";
    case write_out_rate: return ". Write its value out, or leave --rescale out and rescale it yourself";
    case rescale: return ". Rescale it yourself";
    case add_required_scale: return ". Add the required test scale yourself";
  }
  return "";
}

std::string as_in_pytorch(const FlagNotInConfig& fact) {
  static const std::map<std::string, const char*> lines = {
      {"--precision amp-fp16", "with torch.autocast('cuda', dtype=torch.float16)"},
      {"--precision amp-bf16", "with torch.autocast('cuda', dtype=torch.bfloat16)"},
      {"--precision fp16", "model.half()"},
      {"--precision bf16", "model.bfloat16()"},
      {"--layout nhwc", "model.to(memory_format=torch.channels_last)"},
      {"--autotune on", "torch.backends.cudnn.benchmark = True"},
      {"--autotune off", "torch.backends.cudnn.benchmark = False"},
      {"--tf32 off", "torch.backends.cudnn.allow_tf32 = False"},
      {"--tf32-products on", "torch.backends.cuda.matmul.allow_tf32 = True"},
      {"--allocator expandable", "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
      {"--optimizer-step fused", "fused=True for the optimizer"},
      {"--optimizer-step loop", "foreach=False for the optimizer"}};
  const auto line = lines.find(fact.flag);
  return line == lines.end() ? "" : strf(" (in PyTorch: {})", line->second);
}

std::string source_of(const BatchChange& change) {
  switch (change.source) {
    case BatchChange::Source::plain: break;
    case BatchChange::Source::key: return strf(" (as {} says)", in_quotes(change.source_key));
    case BatchChange::Source::file_name: return " (as the file's name says)";
    case BatchChange::Source::planned_gpus:
      return strf(" (taking the config to be written for {})", counted(change.gpus, "GPU"));
  }
  return "";
}

std::string in_passes(int64_t passes) { return passes == 1 ? "" : strf(" in each of {} passes", passes); }

std::string rescaled_figures(const BatchChanged& fact) {
  if (fact.rate) return "That gives a learning rate of " + format_number(*fact.rate);
  if (fact.rescaled.empty()) {
    return strf("To move {}, add --rescale --bind {}", in_quotes(fact.unbound_rate_key),
                printable(shell_word("learning_rate=" + fact.unbound_rate_key)));
  }
  Strings figures;
  for (const auto& [key, numbers] : fact.rescaled) {
    figures.push_back(printable(key) + " =");
    for (const double number : numbers) figures.back() += " " + format_number(number);
  }
  return strf("That gives {}. {}", join(figures, ", "),
              fact.are_written ? "These are in the corrected config" : "Add --rescale to write these");
}

}  // namespace

void add_writing_words(Phrasebook& book) {
  book.add<UneditableValue>([](const auto& f) { return f.error + task_of(f); });
  book.add<KeyAgainstFlag>([](const auto& f) {
    return strf(
        "this plan is for {} {}, but {} says otherwise, and plan does not know this trainer's words. {} and "
        "run plan again; or if that key is about something else, add {}",
        f.setting, printable(f.value), shown(f.entry),
        f.suggestion.empty()
            ? "Remove it"
            : strf("Change it to {}, or whatever your trainer calls that,", printable(f.suggestion)),
        ignore_flag(f.entry.key));
  });
  book.add<ParameterAgainstConfig>([](const auto& f) {
    return strf("this plan is for {} {}, and the config does not say that. {}, and run plan again",
                f.parameter, printable(f.value), printable(f.change));
  });
  book.add<FlagNotInConfig>([](const auto& f) {
    return strf(
        "this plan is for {} {}, which plan cannot write into the config. See that the trainer runs with "
        "it{}, and give plan check {}",
        f.setting, printable(f.value), as_in_pytorch(f), printable(f.flag));
  });
  book.add<CheckpointLinesNeeded>([](const auto&) {
    return "this config has no key for checkpoints, so what it now says fits only once you have added the "
           "lines that recompute the blocks";
  });
  book.add<LeftAfterWriting>([](const auto& f) {
    return "the written file does not yet pass plan check with no flag for the job: " + message_of(f.found);
  });
  book.add<UncheckableAfterWriting>([](const auto& f) {
    return "plan check cannot judge the written file with no flag for the job: " + f.error;
  });
  book.add<ConfigUnchanged>([](const auto&) { return "the config already says this"; });
  book.add<ConfigRenamed>([](const auto& f) {
    return strf(
        "this trainer picks its model by the config's file name, so {} will not train under that name. Keep "
        "the name {} and change the folder instead",
        in_quotes(f.new_name), in_quotes(f.old_name));
  });
  book.add<WrittenAsYaml>([](const auto& f) {
    return strf("what was written to {} is YAML, whatever its name says{}", in_quotes(f.path),
                f.is_plan_file ? ". To correct a config, name it with --config" : "");
  });
  book.add<BatchChanged>([](const auto& f) {
    const BatchChange& change = f.change;
    return strf(
        "going from a batch of {}{}{} to {}{} changes training. The linear scaling rule multiplies the "
        "learning rate by {:.3g} and a schedule counted in iterations by {:.3g}. {}",
        change.old_batch, in_passes(change.old_passes), source_of(change), change.new_batch,
        in_passes(change.new_passes), change.rate_factor,
        static_cast<double>(change.old_batch) / static_cast<double>(change.new_batch), rescaled_figures(f));
  });
}

}  // namespace plan
