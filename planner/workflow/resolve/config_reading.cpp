#include "workflow/resolve/config_reading.hpp"

namespace plan {
namespace {

// Hands the config's value of a setting, if it has one, to `take`, and gives its place to any error.
void read_setting(const BoundConfig& config, const std::string& setting, const std::string& flag,
                  const std::function<void(const std::string&)>& take) {
  read_or_suggest(flag, [&] {
    const std::optional<Stated<std::string>> word = config.word(setting);
    try {
      if (word) take(word->value);
    } catch (const InputError& error) {
      throw InputError(word->where, error.what());
    }
  });
}

// A parameter may have the name of a run option. Their key sets the option too, if it holds one of its
// values.
bool is_bound_for_parameter_alone(const RunOption& option, const BoundConfig& config, const Model& model) {
  if (!model.parameters.contains(option.name)) return false;
  const Entries entries = config.entries(option.name);
  return entries.empty() ||
         !option.spelling_of(translated(*config.key_in_use(option.name), entries[0]->value));
}

// `printed` gives a value in plan's one spelling of it.
bool says_otherwise(const BoundConfig& config, const std::string& setting, const std::string& usual,
                    const std::string& wanted,
                    const std::function<std::string(const std::string&)>& printed) {
  try {
    const std::optional<Stated<std::string>> word = config.word(setting);
    return (word ? printed(word->value) : usual) != wanted;
  } catch (const InputError&) {
    // The flag stands in for what plan cannot read, and that is never overwritten.
    return false;
  }
}

}  // namespace

Config load_config(const std::string& path, RunFiles& files) {
  Config config = Config::load(path);
  for (const Document& document : config.documents()) {
    const bool is_own = &document == &config.document();
    files.add(RunFiles::Input{.path = document.path,
                              .role = is_own               ? "the config"
                                      : config.is_script() ? "a config that the script names"
                                                           : "a file that the config inherits from",
                              .bytes = encode_text(document.text),
                              .may_be_corrected = is_own});
  }
  return config;
}

const Assignments& checked_bindings(const Assignments& bindings, const Strings& parameters) {
  Strings names = parameters;
  names.insert(names.end(), setting_names().begin(), setting_names().end());
  for (const auto& [setting, key] : bindings) {
    if (!has_item(names, setting)) throw InputError("--bind: " + unknown_name("setting", setting, names));
  }
  return bindings;
}

Assignments parameters_of(const BoundConfig& config, const Strings& names, Assignments given,
                          const std::function<void(const Assignments&)>& check) {
  for (const std::string& name : names) {
    if (given.contains(name)) continue;
    read_setting(config, name, "--set", [&](const std::string& text) {
      given[name] = text;
      check(given);
    });
  }
  return given;
}

RunChoices choices_of(const BoundConfig& config, const Model& model, const RunChoices& from_flags) {
  RunChoices choices;
  for (const RunOption& option : run_option_table()) {
    if (from_flags.has(option) || is_bound_for_parameter_alone(option, config, model)) continue;
    read_setting(config, option.name, option.flag(),
                 [&](const std::string& text) { choices.choose(option, text, option.name); });
  }
  return choices;
}

bool belongs_in_config(const RunOption& option, const Model& model, const RunSituation& run) {
  const bool key_is_for_training =
      run.mode == Mode::infer && option.name == "precision" && !model.trainer.testing.autocast;
  return option.why_unused(run) == nullptr && !key_is_for_training;
}

Assignments overridden_settings(const BoundConfig& config, const Model& model, const ModelQuestion& network,
                                const RunChoices& from_flags, const RunSituation& run) {
  Assignments overridden;
  for (const auto& given : network.parameters) {
    const std::string& name = given.first;
    if (!config.rule.settings.contains(name)) continue;
    // An imported network has no parameters left: they went to its constructor.
    const bool is_parameter = model.parameters.contains(name);
    const auto printed = [&](const std::string& text) {
      return is_parameter ? parameter_text(instantiate(model.description, {{name, text}}).parameters.at(name))
                          : text;
    };
    const std::string usual = is_parameter ? parameter_text(model.description->parameters.at(name)) : "";
    if (says_otherwise(config, name, usual, printed(given.second), printed))
      overridden[name] = printed(given.second);
  }
  for (const RunOption& option : run_option_table()) {
    if (!from_flags.has(option) || !config.rule.settings.contains(option.name) ||
        !belongs_in_config(option, model, run) || is_bound_for_parameter_alone(option, config, model))
      continue;
    const auto printed = [&](const std::string& text) {
      RunOptions options;
      option.parse(options, text, option.name);
      return option.print(options);
    };
    const std::string usual = option.print(model.trainer.usual_options(run.mode));
    if (says_otherwise(config, option.name, usual, option.print(run.options), printed))
      overridden[option.name] = option.print(run.options);
  }
  return overridden;
}

}  // namespace plan
