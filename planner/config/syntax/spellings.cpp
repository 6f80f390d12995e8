#include "config/syntax/spellings.hpp"

#include "base/embedded.hpp"
#include "base/numbers.hpp"
#include "base/yaml.hpp"

namespace plan {
namespace {

SettingKind read_kind(const Yaml& item) {
  const auto is_on = [&](const char* key) { return item.find(key) != nullptr && item.at(key).boolean(); };
  SettingKind kind{.name = item.key,
                   .decides = item.at("decides").scalar(),
                   .names = item.at("names").strings(),
                   .takes_numbers = is_on("numbers"),
                   .takes_sections = is_on("sections"),
                   .is_for_training = is_on("training")};
  if (const Yaml* option = item.find("option")) kind.option = option->scalar();
  if (const Yaml* neutral = item.find("neutral")) kind.neutral = neutral->strings();
  if (const Yaml* numbered = item.find("numbered")) {
    for (const Yaml& word : numbered->map()) kind.numbered[word.key] = word.scalar();
  }
  return kind;
}

KnownLauncher read_launcher(const Yaml& item) {
  const auto words = [&](const char* key) {
    return item.find(key) == nullptr ? Strings() : item.at(key).strings();
  };
  const Yaml* usual = item.find("usual");
  return {.names = words("names"),
          .processes = {words("on_each_machine"), words("in_all")},
          .machines = words("machines"),
          .usual_processes = usual == nullptr ? std::nullopt : to_integer(usual->scalar()),
          .gpus = {words("gpus_on_each_machine"), words("gpus_in_all")}};
}

ShellSpellings read_shell_words(const Yaml& section) {
  return {.shells = section.at("shells").strings(),
          .interpreters = section.at("interpreters").strings(),
          .wrappers = section.at("wrappers").strings(),
          .utilities = section.at("utilities").strings(),
          .environment_setups = section.at("environment_setups").strings(),
          .outside_variables = section.at("outside_variables").strings(),
          .flag_variables = section.at("flag_variables").strings(),
          .config_flags = section.at("config_flags").strings(),
          .override_flags = section.at("override_flags").strings()};
}

BatchSpellings read_batch_words(const Yaml& section) {
  return {.certain = section.at("certain").strings(),
          .of_each_gpu = section.at("of_each_gpu").strings(),
          .of_all_gpus = section.at("of_all_gpus").strings(),
          .lightning_signs = section.at("lightning_signs").strings(),
          .lightning_devices = section.at("lightning_devices").strings(),
          .lightning_machines = section.at("lightning_machines").strings(),
          .division = section.at("division").scalar()};
}

Spellings read_spellings() {
  const char* path = "data/spellings.yaml";
  const Yaml root = parse_yaml(std::string(embedded_files().at(path)), path);
  Spellings table{.neutral = root.at("neutral").strings(),
                  .attributes = root.at("attributes").strings(),
                  .shell = read_shell_words(root.at("shell")),
                  .batch = read_batch_words(root.at("batch")),
                  .gpu_numbers = root.at("gpu_numbers").strings(),
                  .gpu_counts = root.at("gpu_counts").strings(),
                  .layer_sections = root.at("layer_sections").strings(),
                  .layer_keys = root.at("layer_keys").strings(),
                  .learning_rates = root.at("learning_rates").strings()};
  for (const Yaml& item : root.at("kinds").map()) table.kinds.push_back(read_kind(item));
  for (const auto& [key, stage] :
       {std::pair{"training", Stage::training}, std::pair{"validation", Stage::validation},
        std::pair{"testing", Stage::testing}}) {
    for (const std::string& word : root.at(key).strings()) table.stages[word] = stage;
  }
  for (const Yaml& item : root.at("launchers").list()) table.launchers.push_back(read_launcher(item));
  return table;
}

}  // namespace

const Spellings& spellings() {
  static const Spellings table = read_spellings();
  return table;
}

const KnownLauncher* launcher_named(const std::string& word) {
  for (const KnownLauncher& launcher : spellings().launchers) {
    if (has_item(launcher.names, word)) return &launcher;
  }
  return nullptr;
}

std::string spelt_name(const std::string& key) {
  const std::string name = key.substr(key.rfind('.') + 1);
  return replace_all(lower(name.substr(std::min(name.find_first_not_of("-+"), name.size()))), "-", "_");
}

Stage stage_of(const std::string& key) {
  std::string words = lower(key);
  std::replace_if(
      words.begin(), words.end(), [](char c) { return c == '_' || !is_name_character(c); }, ' ');
  Stage stage = Stage::any;
  for (const std::string& word : split(words, ' ')) {
    if (spellings().stages.contains(word)) stage = spellings().stages.at(word);
  }
  return stage;
}

}  // namespace plan
