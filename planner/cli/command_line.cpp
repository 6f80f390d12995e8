#include "cli/command_line.hpp"

#include <deque>

#include "cli/plan_flags.hpp"

namespace plan {
namespace {

constexpr const char* kVersion = "plan " PLAN_VERSION;
constexpr const char* kDefaultCommand = "solve";

class Parser {
 public:
  Parser() {
    app_.get_formatter()->column_width(30);
    app_.require_subcommand(0, 1);
    add_planning(PlanCommand::solve, "solve", "Find the largest batch, split or input, and correct a config",
                 "plan --model centernet-104 --config CenterNet-104.json --gpu 3090 --in-place");
    add_planning(PlanCommand::estimate, "estimate", "Show the memory of one batch, layer by layer",
                 "plan estimate --model hourglass --gpu 3090 --batch 16");
    add_planning(PlanCommand::check, "check", "Say whether a config will start and fit",
                 "plan check --model centernet-104 --config CenterNet-104.json --gpu 1080ti");
    add_try();
    add_explain();
    add_planning(PlanCommand::measure, "measure", "Record a profile of the visible GPUs",
                 "plan measure --model hourglass --output profile.json");
    add_import();
    add_lists();
  }

  std::variant<CommandLine, std::string> parse(Strings arguments) {
    if (arguments.empty()) return overview();
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    Strings after_dashes(dashes, arguments.end());
    arguments.erase(dashes, arguments.end());
    const std::optional<std::string> named = take_command(arguments);
    Command& command = commands_[position_of(named.value_or(kDefaultCommand))];
    auto* trial = std::get_if<TryQuestion>(&command.question);
    if (trial == nullptr) arguments.insert(arguments.end(), after_dashes.begin(), after_dashes.end());
    if (trial != nullptr && !after_dashes.empty())
      trial->command.assign(after_dashes.begin() + 1, after_dashes.end());
    arguments.insert(arguments.begin(), command.app->get_name());
    std::reverse(arguments.begin(), arguments.end());  // As CLI11 takes them.
    try {
      app_.parse(arguments);
    } catch (const CLI::CallForVersion&) {
      return strf("{}\n", kVersion);
    } catch (const CLI::CallForHelp&) {
      return named ? command.app->help("plan") : overview();
    } catch (const CLI::ArgumentMismatch& error) {
      throw InputError(strf("{} needs a value", split(error.what(), ':')[0]));
    } catch (const CLI::ParseError& error) {
      refuse_leftovers(*command.app);
      throw InputError(strf("{}; see {} --help", error.what(), as_typed(*command.app)));
    }
    if (trial != nullptr) require_complete(*trial, printing_);
    refuse_leftovers(*command.app);
    CommandLine line{.question = command.question, .printing = printing_};
    if (auto* planning = std::get_if<PlanQuestion>(&line.question)) {
      require_complete(*planning, printing_);
      planning->wants_every_figure = printing_.json;
    }
    return line;
  }

 private:
  struct Command {
    CLI::App* app;
    Question question;
  };

  template <class Kind>
  std::pair<CLI::App&, Kind&> add_command(const char* name, const char* about, const char* example) {
    CLI::App* app = app_.add_subcommand(name, about)->footer(strf("Example:\n  {}", example))->allow_extras();
    app->set_version_flag("--version", kVersion, "Print the version and exit");
    return {*app, std::get<Kind>(commands_.emplace_back(Command{app, Kind()}).question)};
  }

  void add_planning(PlanCommand command, const char* name, const char* about, const char* example) {
    auto [app, question] = add_command<PlanQuestion>(name, about, example);
    question.command = command;
    add_plan_flags(app, question, printing_);
  }

  void add_try() {
    auto [app, question] =
        add_command<TryQuestion>("try", "Solve by running your own training command, given after --",
                                 "plan try --gpu 4090 -- python train.py --batch-size {batch}");
    add_try_flags(app, question, printing_);
  }

  void add_explain() {
    auto [app, question] = add_command<ExplainQuestion>("explain", "Name the cause of the error in a log",
                                                        "plan explain train.log");
    app.add_option("LOG", question.log, "The log; by default, standard input")->option_text(" ");
    Flags flags(app);
    flags.text("--model", "M", "Goes into the command that is suggested", question.model);
    flags.text("--config", "FILE", "Goes into the command that is suggested", question.config);
    flags.toggle("--json", "Print the result as JSON", printing_.json);
  }

  void add_import() {
    auto [app, question] = add_command<ImportQuestion>(
        "import", "Write the description of a PyTorch module",
        "plan import torchvision:resnet18 --set classes=10 --output resnet18.yaml");
    app.add_option("SOURCE", question.source,
                   "torchvision:NAME, timm:NAME,\nmmseg:CONFIG or FILE.py:CALLABLE")
        ->option_text(" ");
    Flags flags(app);
    flags.assignments("--set", "NAME=VALUE", "An argument of the constructor", question.parameters);
    flags.size("--input", "The size of the network's input", question.input);
    flags.text("--output", "FILE", "Where to write it; by default it is printed", question.output);
    flags.text("--python", "PATH", "The Python that you train with", question.python);
    flags.toggle("--no-cache", "Import again, even if no file has changed", question.no_cache);
    flags.toggle("--allow-network", "Let the import reach other machines", question.allows_network);
  }

  void add_lists() {
    Flags gpus(
        add_command<ListGpus>("gpus", "List the visible GPUs, and the cards that --gpu takes", "plan gpus")
            .first);
    Flags models(
        add_command<ListModels>("models", "List the built-in models and trainers", "plan models").first);
    for (Flags* flags : {&gpus, &models}) flags->toggle("--json", "Print the list as JSON", printing_.json);
  }

  static std::string as_typed(const CLI::App& command) {
    return command.get_name() == kDefaultCommand ? "plan" : "plan " + command.get_name();
  }

  static bool is_flag(const std::string& word) { return word.size() > 1 && word[0] == '-'; }

  const CLI::Option* find_flag(const std::string& flag) const {
    for (const Command& command : commands_) {
      if (const CLI::Option* option = command.app->get_option_no_throw(flag)) return option;
    }
    return nullptr;
  }

  Strings flag_names() const {
    Strings names;
    for (const Command& command : commands_) {
      for (const CLI::Option* option : command.app->get_options()) {
        if (option->nonpositional()) names.push_back(option->get_name());
      }
    }
    return names;
  }

  bool is_command(const std::string& word) const {
    return std::ranges::any_of(commands_,
                               [&](const Command& command) { return command.app->get_name() == word; });
  }

  size_t position_of(const std::string& word) const {
    Strings names;
    for (const Command& command : commands_) names.push_back(command.app->get_name());
    return choose("command", word, names);
  }

  // The command is the first word that is no flag or flag's value, wherever it stands.
  std::optional<std::string> take_command(Strings& arguments) const {
    for (size_t at = 0; at < arguments.size(); ++at) {
      std::string word = arguments[at];
      if (!is_flag(word)) {
        arguments.erase(arguments.begin() + static_cast<ptrdiff_t>(at));
        return word;
      }
      const std::string flag = word.substr(0, word.find('='));
      const CLI::Option* option = find_flag(flag);
      if (option == nullptr) throw InputError(unknown_name("option", flag, flag_names()));
      const bool has_optional_value = option->get_option_text() == kOnOrOff && at + 1 < arguments.size() &&
                                      !is_flag(arguments[at + 1]) && !is_command(arguments[at + 1]);
      if (flag == word && (option->get_items_expected_min() > 0 || has_optional_value)) ++at;
    }
    return std::nullopt;
  }

  void refuse_leftovers(const CLI::App& command) const {
    const Strings words = app_.remaining(true);
    for (const std::string& word : words) {
      const std::string flag = word.substr(0, word.find('='));
      if (!is_flag(word)) continue;
      if (find_flag(flag) == nullptr) throw InputError(unknown_name("option", flag, flag_names()));
      throw InputError(strf("{0} has no use in '{1}'; see {1} --help", flag, as_typed(command)));
    }
    if (!words.empty())
      throw InputError(strf("unexpected {}; put quotes around a value with spaces", in_quotes(words[0])));
  }

  std::string overview() const {
    std::string text =
        "Finds the largest batch, chunk split and input scale that fit on your GPUs.\n\nCommands:\n";
    for (const Command& command : commands_)
      text += strf("  plan {:<10}{}\n", command.app->get_name(), command.app->get_description());
    return text +
           "\nEach has its own --help. Without a command, plan solves.\n"
           "Exit status: 0 fits, 1 does not, 2 bad input, 3 the machine failed,\n"
           "4 not established: it fits as judged, but there is a doubt.\n\n" +
           commands_[position_of(kDefaultCommand)].app->help("plan");
  }

  CLI::App app_{"", "plan"};
  std::deque<Command> commands_;  // Flags point into these, so they must not move.
  Printing printing_;
};

}  // namespace

std::variant<CommandLine, std::string> parse_command_line(Strings arguments) {
  const auto own_end = std::find(arguments.begin(), arguments.end(), "--");
  for (auto word = arguments.begin(); word != own_end; ++word) {
    if (*word == "--ema" && (word + 1 == own_end || word[1].starts_with("--"))) *word += "=on";
  }
  return Parser().parse(std::move(arguments));
}

}  // namespace plan
