// Walks the table of run options. tests/cli/test_run_options.py does the same through the binary.
#include <set>

#include "answer/judge.hpp"
#include "cli/command_line.hpp"
#include "report/report.hpp"
#include "solve/search/fitter.hpp"
#include "support/support.hpp"
#include "workflow/resolve/model_and_config.hpp"

namespace plan::test {
namespace {

struct AnyField {
  template <class Field>
  operator Field() const;
};

// The most initializers that RunOptions takes.
template <class... Fields>
constexpr size_t count_fields() {
  if constexpr (requires { RunOptions{Fields()..., AnyField()}; }) {
    return count_fields<Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// Every value of the option but its default.
Strings other_values(const RunOption& option) {
  Strings values =
      option.placeholder == "N" ? Strings{"3"} : split(replace_all(option.placeholder, ",...", ""), '|');
  std::erase(values, option.print({}));
  return values;
}

// The options that the workflow arrives at from these words, a description's `training` keys and a config.
RunOptions resolved(const Strings& flags, const std::string& training = "", const std::string& config = "") {
  const Scratch folder;
  write_file(folder / "net.yaml",
             strf("format: 1\ninputs: {{x: 'tensor([batch, 3])'}}\nnetwork: [return x]\ntraining: {{{}}}\n",
                  training));
  write_file(folder / "config.yaml", config);
  Strings words = {"--model", folder / "net.yaml", "--config", folder / "config.yaml"};
  words.insert(words.end(), flags.begin(), flags.end());
  const auto parsed = parse_command_line(words);
  RunFiles files;
  PythonEnvironment python("");
  std::optional<GuardFacts> guard;
  const PlanQuestion question = std::get<PlanQuestion>(std::get<CommandLine>(parsed).question);
  return lay_question_over(choose_network(question, {python, files, Presenters(), true, false, guard}),
                           question)
      .options(Mode::train);
}

}  // namespace

TEST_CASE("each field of the run options has its own row") {
  CHECK(run_option_table().size() == count_fields());
  for (const RunOption& option : run_option_table()) {
    RunOptions options;
    option.parse(options, other_values(option).at(0), option.name);
    for (const RunOption& other : run_option_table()) {
      INFO(option.name << " and " << other.name);
      CHECK((other.print(options) != other.print({})) == (&other == &option));
    }
  }
}

TEST_CASE("each run option is a flag, a key of descriptions and a setting of configs") {
  for (const RunOption& option : run_option_table()) {
    const std::string usual = option.print({});
    const Strings bind = {"--bind", option.name + "=key"};
    for (const std::string& value : other_values(option)) {
      INFO(option.name << " " << value);
      const std::string described = strf("{}: {}", option.name, value);
      CHECK(option.print(resolved({option.flag(), value})) == value);
      CHECK(option.print(resolved({}, described)) == value);
      CHECK(option.print(resolved(bind, "", "key: " + value)) == value);
      // A flag beats the config, which beats the description.
      CHECK(option.print(resolved(bind, described, "key: " + usual)) == usual);
      CHECK(option.print(resolved({bind[0], bind[1], option.flag(), usual}, "", "key: " + value)) == usual);
    }
    CHECK(has_text(error_of([&] { resolved({option.flag(), "non,,sense"}); }), option.flag()));
    CHECK(has_text(error_of([&] { resolved({}, option.name + ": 'non,,sense'"); }), "net.yaml:4: "));
    CHECK(has_text(error_of([&] { resolved(bind, "", "\nkey: non,,sense"); }), "config.yaml:2: "));
  }
}

TEST_CASE("each value of a run option has its own cache key and is listed as assumed") {
  const Workload usual = workload_from("network: [return x]");
  std::set<std::string> keys = {cache_key(usual)};
  for (const RunOption& option : run_option_table()) {
    for (const std::string& value : other_values(option)) {
      INFO(option.name << " " << value);
      Workload changed = usual;
      option.parse(changed.options, value, option.name);
      CHECK(keys.insert(cache_key(changed)).second);
      const Evidence evidence{.assumed = {.run = {.options = changed.options}},
                              .placement = {.gpus = {0}, .chunks = {1}, .inputs = {{8, 8}}}};
      const std::string literal = value == "on"       ? "true"
                                  : value == "off"    ? "false"
                                  : to_integer(value) ? value
                                                      : strf("\"{}\"", value);
      CHECK(has_text(json_report(PlanOutcome{.answer = judge(evidence, {})}),
                     strf("\"{}\": {}", option.name, literal)));
    }
  }
}

}  // namespace plan::test
