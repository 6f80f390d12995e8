#include "workflow/model_and_config.hpp"

#include "workflow/importing.hpp"

namespace plan {
namespace {

Model load_model(const PlanQuestion& question, const PythonEnvironment& python, RunFiles& files) {
  const std::string& source = question.network.model;
  if (is_import_source(source)) {
    const ImportQuestion import{
        .source = source, .parameters = question.network.parameters, .input = question.sizes.input};
    return instantiate(parse_description(import_description(import, python, files), source));
  }
  const std::shared_ptr<const Description> description = load_description(source);
  for (const std::string& path : description->files)
    files.add(RunFiles::Input{
        .path = path, .role = path == source ? "the description" : "a file that the description includes"});
  return instantiate(description, question.network.parameters);
}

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

// --bind also takes the spellings of the JSON and of the flags.
Assignments bindings_by_setting(const Assignments& typed, const Model& model) {
  Strings names = keys_of(model.parameters);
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

// Hands the config's value of a setting, if it has one, to `take`, and gives its place to any error.
void read_setting(const BoundConfig& config, const std::string& setting, const std::string& flag,
                  const std::function<void(const std::string&)>& take) {
  const std::optional<Stated<std::string>> word = read_or_suggest(flag, [&] { return config.word(setting); });
  if (!word) return;
  try {
    take(word->value);
  } catch (const InputError& error) {
    throw InputError(word->where, error.what());
  }
}

Model with_parameters_of(const BoundConfig& config, const Model& model, Assignments parameters) {
  for (const std::string& name : keys_of(model.parameters)) {
    if (parameters.contains(name)) continue;
    read_setting(config, name, "--set", [&](const std::string& text) {
      parameters[name] = text;
      instantiate(model.description, parameters);
    });
  }
  return instantiate(model.description, parameters);
}

// Released descriptions could bind these four options, and a parameter of the same name shares their key.
// Under the name of any other option, such a description has bound its parameter alone.
bool is_bound_for_parameter_alone(const RunOption& option, const Model& model) {
  const Strings released = {"optimizer", "autotune", "test_batch", "shares_gradients"};
  return model.parameters.contains(option.name) && !has_item(released, option.name);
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

}  // namespace

RunOptions ModelAndConfig::options(Mode mode) const {
  RunOptions options = model.trainer.usual_options(mode);
  for (const RunChoices* choices : {&from_config, &from_flags}) {
    choices->apply_to(options);
    // A description's `parallel` says what several GPUs do. A user who names it means this very run.
    if (choices->has(run_option("parallel")) && !choices->has(run_option("distributed_alone")))
      options.distributed_alone = options.parallel == Parallel::ddp;
  }
  return options;
}

ModelAndConfig load_model_and_config(const PlanQuestion& question, const PythonEnvironment& python,
                                     RunFiles& files) {
  const ModelQuestion& network = question.network;
  ModelAndConfig loaded{.model = load_model(question, python, files), .from_flags = question.run};
  if (network.config.empty()) return loaded;
  const BoundConfig& config =
      loaded.config.emplace(load_config(network.config, files), loaded.model.trainer.config,
                            bindings_by_setting(network.bindings, loaded.model));
  loaded.model = with_parameters_of(config, loaded.model,
                                    is_import_source(network.model) ? Assignments() : network.parameters);
  loaded.from_config = choices_of(config, loaded.model, question.run);
  return loaded;
}

}  // namespace plan
