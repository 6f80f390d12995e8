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

// Released descriptions could bind these four options, and a parameter of the same name shares their key.
// Under the name of any other option, such a description has bound its parameter alone.
bool is_bound_for_parameter_alone(const RunOption& option, const Model& model) {
  const Strings released = {"optimizer", "autotune", "test_batch", "shares_gradients"};
  return model.parameters.contains(option.name) && !has_item(released, option.name);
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
                              .role = is_own ? "the config" : "a file that the config inherits from",
                              .bytes = encode_text(document.text),
                              .may_be_corrected = is_own});
  }
  return config;
}

Assignments bindings_by_setting(const Assignments& typed, const Strings& parameters) {
  Strings names = parameters;
  names.insert(names.end(), setting_names().begin(), setting_names().end());
  const Assignments other_names = {{"batch_size", "batch"},        {"chunk_sizes", "chunks"},
                                   {"input", "input_size"},        {"scales", "test_scales"},
                                   {"lr", "learning_rate"},        {"gpus", "gpu_list"},
                                   {"output_sizes", "output_size"}};
  Assignments bindings;
  for (const auto& [name, key] : typed) {
    const std::string setting =
        other_names.contains(name) ? other_names.at(name) : replace_all(name, "-", "_");
    if (!has_item(names, setting)) throw InputError("--bind: " + unknown_name("setting", setting, names));
    bindings[setting] = key;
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
    if (from_flags.has(option) || is_bound_for_parameter_alone(option, model)) continue;
    read_setting(config, option.name, option.flag(),
                 [&](const std::string& text) { choices.choose(option, text, option.name); });
  }
  return choices;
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
    const bool is_about_training =
        run.mode == Mode::infer && option.name == "precision" && !model.trainer.testing.autocast;
    if (!from_flags.has(option) || !config.rule.settings.contains(option.name) ||
        option.why_unused(run) != nullptr || is_bound_for_parameter_alone(option, model) || is_about_training)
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
