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
    return strf(
        "whatever {} sets was not used, since that file cannot be read. Put the config beside its bases, or "
        "if that one decides no memory, add {}",
        in_quotes(f.file), ignore_flag(f.file));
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
