#include "answer/findings/reading.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"

namespace plan {
namespace {

std::string bind_flag(const char* setting, const UnreadKey& fact) {
  return "--bind " + printable(shell_word(strf("{}={}", setting, fact.entry.key)));
}

std::string how_to_settle(const UnreadKey& fact) {
  const std::string ignore = ignore_flag(fact.entry.key);
  if (fact.kind == "model") return "If --model is that network, add " + ignore;
  std::string way = "plan try runs the job with it";
  if (!fact.option.empty()) way = "Give its value with " + run_option(fact.option).flag();
  if (fact.kind == "size")
    way = "If it is the input, give it with --input or " + bind_flag("input_size", fact);
  if (fact.kind == "scales") way = "If they are the test scales, add " + bind_flag("test_scales", fact);
  if (fact.kind == "processes") {
    way = strf("Add {} or {}, and bind batch_per_gpu if the batch is each GPU's",
               bind_flag("gpu_count", fact), bind_flag("gpu_list", fact));
  }
  return strf("{}. If it decides no memory, add {}", way, ignore);
}

std::string how_to_give(const UnknownValue& fact) {
  const std::string& setting = fact.setting;
  std::string flag = fact.is_parameter ? strf("--set {}=VALUE", setting) : "";
  if (setting.starts_with("batch") || has_text(setting, "chunk"))
    flag = setting.starts_with("batch") ? "--batch" : "--chunks";
  if (setting.starts_with("input_") || setting == "padded_size" || setting == "output_size") flag = "--input";
  if (setting == "test_scales") flag = "--scales";
  if (!fact.is_parameter && std::ranges::count(run_option_table(), setting, &RunOption::name) > 0)
    flag = run_option(setting).flag();
  return flag.empty() ? "Write it out, or to accept this plan, add " + ignore_flag(fact.entry.key)
                      : "Write it out, or give it with " + flag;
}

}  // namespace

void add_reading_words(Phrasebook& book) {
  book.add<UnreadKey>([](const auto& f) {
    return strf("{} looks as if it decides {}, and was not used. {}", shown(f.entry), f.decides,
                how_to_settle(f));
  });
  book.add<LayerWidthKey>([](const auto& f) {
    return strf(
        "{} looks like the width of a layer and not the size of an image, so it is neither used nor edited. "
        "If --model is the network that this config builds, add {}",
        shown(f.entry), ignore_flag(f.entry.key));
  });
  book.add<UnmodelledKey>([](const auto& f) {
    return strf(
        "{} changes the memory in a way that plan does not model, so this plan is for a run without it. plan "
        "try runs the job with it. To accept this plan, add {}",
        shown(f.entry), ignore_flag(f.entry.key));
  });
  book.add<ComputedKey>([](const auto& f) {
    return strf(
        "{} is computed, and a config is never executed, so {}. Write its value out, or if it decides no "
        "memory, add {}",
        shown(f.entry),
        f.chooses_network ? "the usual network was planned" : "the settings inside it were not used",
        ignore_flag(f.entry.key));
  });
  book.add<UnseenChange>([](const auto& f) {
    return strf(
        "this statement changes {} in a way that plan cannot see, and may replace what was read from it. If "
        "it changes nothing that decides memory, add {}",
        in_quotes(f.variable), ignore_flag(f.variable));
  });
  book.add<UnseenFlags>([](const auto& f) {
    return strf(
        "{} may hold further flags, which plan cannot see. Write them out, or if none decides memory, add {}",
        in_quotes(f.word), ignore_flag(f.word));
  });
  book.add<UnconfirmedNetwork>([](const auto& f) {
    return strf(
        "the trainer builds {} from this config, and plan cannot tell whether that is the network given with "
        "--model. If it is, add {}",
        in_quotes(f.name), ignore_flag(f.name));
  });
  book.add<UnreadBase>([](const auto& f) {
    return strf("whatever {} sets was not used, since {}, or if that one decides no memory, add {}",
                in_quotes(f.file),
                f.is_under_script ? "plan cannot find it as the one config of one job. Run plan in the "
                                    "folder that the script is started from"
                                  : "that file cannot be read. Put the config beside its bases",
                ignore_flag(f.file));
  });
  book.add<UnknownValue>([](const auto& f) {
    const std::string taken = f.largest                        ? strf("the largest, {}", *f.largest)
                              : f.setting.starts_with("batch") ? "the least batch"
                                                               : "the usual value";
    return strf("because of this line, plan cannot tell which value {} on line {} runs with, and took {}. {}",
                shown(f.entry), f.line, taken, how_to_give(f));
  });
  book.add<UnreadCommand>([](const auto&) {
    return "this line may start a script in a way that plan cannot follow. Write that command out, or if it "
           "does not train, add " +
           ignore_flag("eval");
  });
  book.add<UnclaimedBatch>([](const auto& f) {
    const auto bind = [&](const char* setting) {
      return "--bind " + printable(shell_word(strf("{}={}", setting, f.key)));
    };
    const std::string why =
        f.divided_at ? strf("was taken for each process's batch, but {}:{} divides a batch among them",
                            printable(f.divided_at->file), f.divided_at->line)
                     : "was taken for the total over the GPUs, but nothing says whose batch it is";
    return strf("{} {}. If it is the total, add {}. If each GPU takes that many, add {}", in_quotes(f.key),
                why, bind("batch"), bind("batch_per_gpu"));
  });
  book.add<DefaultTaken>([](const auto& f) {
    return strf("{} is what runs where the script is started without {}", shown(f.entry),
                to_integer(f.variable) ? "argument " + f.variable : f.variable + " in its environment");
  });
  book.add<SeveralMachines>([](const auto& f) {
    return strf("the job runs on {} machines, with {} processes and a batch of {} in all. {}", f.machines,
                f.gpus, f.batch,
                f.is_one_planned ? "This plan is for one machine, and takes the others to be like it. To "
                                   "train on it alone, set their number to 1"
                                 : "The cards that were given stand for all of them");
  });
  book.add<GrantedGpus>([](const auto& f) {
    return strf("with {} the job is granted {}, so this plan is for that many of the {}", in_quotes(f.flag),
                counted(f.granted, "GPU"), f.gpus);
  });
  book.add<MissingBase>([](const auto& f) {
    return strf("cannot read the base file {}, so its settings are taken to be the usual ones",
                in_quotes(f.file));
  });
  book.add<DeadVariable>([](const auto& f) {
    return strf(
        "{} is a plain variable that nothing reads. What runs is {}, in {} at {}:{}, and this plan is for "
        "that",
        shown(f.variable), printable(f.running.value.value_or("")), in_quotes(f.running.key),
        printable(f.running_place.file), f.running_place.line);
  });
  book.add<TakesOneGpu>([](const auto& f) {
    return strf("with {} the script takes one GPU, so this plan is for one of the {}", shown(f.entry),
                f.gpus);
  });
  book.add<UnreadableScales>([](const auto& f) {
    return strf("{}, so the test scales were not checked{}", f.error,
                f.are_judged
                    ? ". Write them out, or to judge the training alone, add " + ignore_flag("test-scales")
                    : "");
  });
  book.add<AtTestScales>([](const auto& f) {
    const bool is_short = f.found.code() == "out-of-memory";
    return strf(
        "{}{}{}{}", f.image ? strf("with these test scales on {} images, ", format_size(*f.image)) : "",
        message_of(f.found), is_short ? "; add --mode infer --solve scale to keep those that fit" : "",
        f.are_optional ? ". The usual test does not use these scales" : "");
  });
  book.add<OtherNetwork>([](const auto& f) { return f.error; });
  book.add<LoggedCause>([](const auto& f) { return f.text; });
}

}  // namespace plan
