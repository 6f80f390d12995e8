#include "cli/options.hpp"

#include <CLI/CLI.hpp>

#include "base/numbers.hpp"

namespace plan {
namespace {

struct Flag {
  const char* name;
  const char* value;     // Empty for a switch.
  const char* commands;  // Initials: Solve, Estimate, Check, eXplain, Measure, Import, Gpus, modeLs.
  const char* help;
};

constexpr std::string_view kCommandInitials = "SECXMIGL";

constexpr auto kFlags = std::to_array<Flag>({
    {"--model", "M", "SECMX", "File, built-in name, torchvision:NAME, timm:NAME or FILE.py:CALLABLE"},
    {"--set", "NAME=VALUE", "SECMI", "A parameter of the description"},
    {"--gpu", "CARD", "SEC", "1080ti, 4xv100-32gb, 3090:20GiB; repeatable (default: those visible)"},
    {"--device", "0,1", "SECM", "Which visible GPUs to use"},
    {"--profile", "FILE", "SEC", "GPUs recorded by 'plan measure'; repeatable"},
    {"--config", "FILE", "SECMX", "The trainer's own config"},
    {"--output", "FILE", "SMI", "Where to write the config, profile or description"},
    {"--in-place", "", "S", "Correct --config itself, keeping a backup"},
    {"--bind", "SETTING=KEY", "SECM", "Where a setting lives in the config"},
    {"--rescale", "", "S", "Also write the learning rate and schedule"},
    {"--batch", "N", "SECM", "Total batch"},
    {"--chunks", "A,B", "SECM", "Batch on each GPU"},
    {"--input", "HxW", "SECMI", "Size of the network's input"},
    {"--mode", "train|infer", "SECM", ""},
    {"--solve", "batch|scale|both", "SM", "What to search for"},
    {"--image", "HxW", "SECM", "Size of the test images"},
    {"--scales", "A,B", "SECM", "Candidate test scales, in the trainer's unit"},
    {"--max-batch", "N", "SM", "Upper limit on the answer"},
    {"--multiple-of", "N", "SM", "The answer is a multiple of this"},
    {"--framework", "NAME", "SECM", "pytorch-X.Y, mxnet-X.Y or torch7"},
    {"--precision", "NAME", "SECM", "fp32, amp-fp16, amp-bf16, fp16 or bf16"},
    {"--layout", "nchw|nhwc", "SECM", ""},
    {"--optimizer", "NAME", "SECM", "sgd, sgd-momentum, adam, adamw, rmsprop or adagrad"},
    {"--zero-grad", "WHEN", "SECM", "before-forward, before-backward or after-step"},
    {"--validation", "KIND", "SECM", "none, no-grad, autograd or as-test"},
    {"--autotune", "on|off", "SECM", "cuDNN's algorithm search"},
    {"--tf32", "on|off", "SECM", ""},
    {"--parallel", "dp|ddp", "SECM", ""},
    {"--allocator", "KIND", "SECM", "default or expandable"},
    {"--margin", "5%|500MiB", "SECM", "Safety margin"},
    {"--context", "SIZE", "SECM", "Memory taken outside the allocator"},
    {"--allocator-limit", "SIZE", "SECM", "Cap on the allocator alone"},
    {"--observed", "BATCH=SIZE", "SEC", "What nvidia-smi showed, to calibrate to; repeatable"},
    {"--cudnn", "PATH|none", "SECM", "Which cuDNN: the library or its folder"},
    {"--python", "PATH", "SECMI", "The Python you train with"},
    {"--no-measure", "", "SECG", "Run nothing on the GPU"},
    {"--no-cache", "", "SECMIGLX", "Neither read nor write the cache"},
    {"--advise", "", "SEC", "Rank the remedies even if everything fits"},
    {"--no-advice", "", "SEC", "Skip them even if it does not"},
    {"--all-layers", "", "SEC", "List every layer in the text"},
    {"--engines", "", "SECM", "With --json, add every convolution's ranked engines"},
    {"--json", "", "SECXMGL", "Print the result as JSON"},
    {"--html", "FILE", "SEC", "Also write the report as one page"},
});

constexpr const char* kUsage = R"(Finds the largest batch, chunk split and input scale that fit on your GPUs.

  plan --model M [--config F]          solve, and correct a config
  plan estimate --model M --batch N    memory of one setting, layer by layer
  plan check --model M --config F      will this config start and fit?
  plan explain [LOG]                   the cause of an error
  plan measure --model M --output F    record a profile of the visible GPUs
  plan import SOURCE --output F        describe a PyTorch module
  plan gpus, plan models               what is visible, and what is built in

Exit status: 0 fits, 1 does not, 2 bad input, 3 the machine failed.
)";

void read_words(const Strings& words, Options& options) {
  Strings flags;
  for (const Flag& flag : kFlags) flags.emplace_back(flag.name);
  for (const std::string& word : words) {
    if (word.size() > 1 && word[0] == '-')
      throw InputError(unknown_name("option", word.substr(0, word.find('=')), flags));
  }
  if (!words.empty()) options.command = parse_enum<Command>("command", words[0]);
  const size_t most = options.command == Command::explain || options.command == Command::import ? 2 : 1;
  if (words.size() > most)
    throw InputError(strf("unexpected {}; put quotes around a value with spaces", in_quotes(words[most])));
  if (words.size() == 2) options.operand = words[1];
}

}  // namespace

Strings Options::comma_list(const std::string& flag) const {
  std::string list = text(flag);
  std::erase_if(list, [](char c) { return c == '[' || c == ']'; });
  return has(flag) ? split(list, ',') : Strings();
}

std::map<std::string, std::string> Options::assignments(const std::string& flag) const {
  std::map<std::string, std::string> pairs;
  for (const std::string& item : all(flag)) {
    const size_t sign = item.find('=');
    if (sign == std::string::npos || sign == 0 || sign + 1 == item.size()) {
      throw InputError(strf("{} takes NAME=VALUE, not {}", flag, in_quotes(item)));
    }
    pairs[std::string(trim(item.substr(0, sign)))] = trim(item.substr(sign + 1));
  }
  return pairs;
}

void Options::read_switch(const std::string& flag, bool& field) const {
  if (!has(flag)) return;
  const std::optional<bool> value = to_boolean(text(flag));
  if (!value) throw InputError(strf("{} takes on or off, not {}", flag, in_quotes(text(flag))));
  field = *value;
}

std::optional<Options> parse_options(int count, const char* const* arguments) {
  CLI::App app(kUsage, "plan");
  app.allow_extras();
  app.set_version_flag("--version", "plan " PLAN_VERSION);
  for (const Flag& flag : kFlags) {
    if (*flag.value == '\0') {
      app.add_flag(flag.name)->description(flag.help);
    } else {
      app.add_option(flag.name)->description(flag.help)->type_name(flag.value)->expected(1)->take_all();
    }
  }
  try {
    if (count < 2) throw CLI::CallForHelp();
    app.parse(count, arguments);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(strf("{}; see plan --help", error.what()));
  }
  Options options;
  read_words(app.remaining(), options);
  for (const Flag& flag : kFlags) {
    const Strings& values = app.get_option(flag.name)->results();
    if (values.empty()) continue;
    if (!has_text(flag.commands, kCommandInitials.substr(static_cast<size_t>(options.command), 1))) {
      throw InputError(strf("{} has no use in 'plan{}'", flag.name,
                            options.command == Command::solve ? "" : " " + name_of(options.command)));
    }
    if (has_item(values, "")) throw InputError(strf("{} needs a value", flag.name));
    options.given[flag.name] = values;
  }
  return options;
}

}  // namespace plan
