#include "model/trainer/config_rule.hpp"

#include "model/trainer/run_options.hpp"

namespace plan {
namespace {

// Cuts " WORD CONDITION" off the end of `text`, and gives the condition.
std::string take_condition(std::string& text, const std::string& word) {
  const size_t at = text.rfind(strf(" {} ", word));
  if (at == std::string::npos) return "";
  std::string condition = text.substr(at + word.size() + 2);
  text.erase(at);
  return condition;
}

Key parse_key(std::string text, const std::string& command) {
  Key key;
  key.unless = take_condition(text, "unless");
  key.only_if = take_condition(text, "if");
  key.path = std::move(text);
  for (std::string* part : {&key.path, &key.only_if, &key.unless}) {
    const bool is_lone_flag = is_command_key(*part) && !has_text(*part, " ");
    if (is_lone_flag && !command.empty()) *part = strf("{} {}", command, *part);
  }
  return key;
}

// A key, a map of `key` and `values`, or a list of either.
std::vector<Key> read_keys_of(const Yaml& item, const std::string& command) {
  if (item.kind == Yaml::Kind::scalar) return {parse_key(item.text, command)};
  std::vector<Key> keys;
  if (item.kind == Yaml::Kind::map) {
    keys = read_keys_of(item.at("key"), command);
    const Yaml* values = item.find("values");
    for (const Yaml& value : values == nullptr ? std::vector<Yaml>() : values->map()) {
      for (Key& key : keys) key.values.emplace_back(value.key, value.scalar());
    }
    return keys;
  }
  for (const Yaml& inner : item.list()) {
    if (inner.kind == Yaml::Kind::map) inner.allow_keys({"key", "values"});
    for (Key& key : read_keys_of(inner, command)) keys.push_back(std::move(key));
  }
  return keys;
}

Strings paths_of(const Yaml& item, const std::string& command) {
  Strings paths;
  for (const std::string& text : item.strings()) paths.push_back(parse_key(text, command).path);
  return paths;
}

Binding read_binding(const Yaml& item, const std::string& command) {
  if (item.kind == Yaml::Kind::map)
    item.allow_keys({"key", "values", "default", "also", "read_only", "hint"});
  Binding binding{.keys = read_keys_of(item, command)};
  if (binding.keys.empty()) throw InputError(item.where, "name at least one key");
  if (item.kind != Yaml::Kind::map) return binding;
  if (const Yaml* fallback = item.find("default")) binding.fallback = join(fallback->strings(), ",");
  if (const Yaml* also = item.find("also")) binding.also = paths_of(*also, command);
  if (const Yaml* read_only = item.find("read_only")) binding.read_only = read_only->boolean();
  if (const Yaml* hint = item.find("hint")) binding.is_hint = hint->boolean();
  return binding;
}

void read_bindings(const Yaml& section, ConfigRule& rule) {
  for (const Yaml& item : section.map()) {
    rule.settings.erase(item.key);
    // Null takes back an included binding.
    if (item.kind != Yaml::Kind::null) rule.settings[item.key] = read_binding(item, rule.command);
  }
}

template <class Item>
void extend(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

std::string checked_override_form(const std::string& form) {
  if (!form.ends_with("KEY=VALUE") && !form.ends_with("KEY VALUE"))
    throw InputError("'overrides' must end in KEY=VALUE or KEY VALUE, after any flag that leads them");
  return form;
}

void read_network_rule(const Yaml& section, ConfigRule& rule) {
  section.allow_keys({"name", "keys", "needs", "same", "file_names", "imports", "importer", "otherwise",
                      "command", "weights"});
  NetworkRule& network = rule.network;
  for (const Yaml& item : section.map()) {
    if (item.key == "name") rule.settings[kNetworkSetting] = read_binding(item, rule.command);
    if (item.key == "keys") extend(network.keys, paths_of(item, rule.command));
    if (item.key == "needs") extend(network.needs, paths_of(item, rule.command));
    for (size_t i = 0; item.key == "same" && i < item.list().size(); ++i)
      network.same.push_back(paths_of(item.list()[i], rule.command));
    if (item.key == "file_names") extend(network.file_names, item.strings());
    if (item.key == "imports") network.imports = item.scalar();
    if (item.key == "importer") network.importer = item.scalar();
    if (item.key == "otherwise") network.otherwise = trim(item.scalar());
    if (item.key == "command") network.command = item.scalar();
    if (item.key != "weights") continue;
    for (const Yaml& names : item.map()) network.weights[names.key] = names.scalar();
  }
}

}  // namespace

std::string last_word(const std::string& key) { return key.substr(key.rfind(' ') + 1); }

std::string usual_spelling(const std::string& key) { return split(last_word(key), '|')[0]; }

bool is_command_key(const std::string& key) {
  const std::string name = last_word(key);
  return name.starts_with('-') || name.starts_with('$') || name.ends_with('=');
}

const Strings& setting_names() {
  static const Strings names = [] {
    Strings all = {
        "batch",        "batch_per_gpu", "chunks",         "first_chunk",      "gpu_list",
        "gpu_count",    "machines",      "reference_gpus", "input_size",       "input_size_wh",
        "input_height", "input_width",   "input_side",     "padded_size",      "output_size",
        "test_size_wh", "test_bound_wh", "test_scales",    "test_passes",      "learning_rate",
        "schedule",     "written_for",   "nominal_batch",  "validation_batch", "validation_multiple"};
    for (const RunOption& option : run_option_table()) all.push_back(option.name);
    return all;
  }();
  return names;
}

void read_config_rule(const Yaml& section, const Strings& parameter_names, ConfigRule& rule) {
  const std::map<std::string, bool*> switches = {{"merges", &rule.merges},
                                                 {"whole_paths", &rule.whole_paths},
                                                 {"name_selects_model", &rule.name_selects_model},
                                                 {"prints_flags", &rule.prints_flags},
                                                 {"list_needs_comma", &rule.list_needs_comma},
                                                 {"rate_is_per_gpu", &rule.rate_is_per_gpu}};
  Strings keys = {"settings",      "parameters", "network",   "expects",        "recognised_by",
                  "ignored",       "unmodelled", "refused",   "command",        "complete_with",
                  "total_in_name", "by_hand",    "overrides", "scales_asked_by"};
  extend(keys, keys_of(switches));
  section.allow_keys(keys);
  if (const Yaml* command = section.find("command")) rule.command = command->scalar();
  for (const Yaml& item : section.map()) {
    if (switches.contains(item.key)) *switches.at(item.key) = item.boolean();
    if (item.key == "complete_with") rule.complete_with = item.scalar();
    if (item.key == "total_in_name") rule.total_in_name = item.scalar();
    if (item.key == "scales_asked_by") rule.scales_asked_by = item.scalar();
    if (item.key == "overrides") rule.override_form = item.parsed(checked_override_form);
    if (item.key == "network") read_network_rule(item, rule);
    if (item.key == "ignored") extend(rule.ignored, read_keys_of(item, rule.command));
    if (item.key == "unmodelled") extend(rule.unmodelled, read_keys_of(item, rule.command));
    if (item.key == "settings") {
      Strings names = parameter_names;
      extend(names, setting_names());
      item.allow_keys(names);
      read_bindings(item, rule);
    } else if (item.key == "parameters") {
      read_bindings(item, rule);
      for (const Yaml& parameter : item.map()) rule.parameters.push_back(parameter.key);
    } else if (item.key == "recognised_by") {
      for (const Yaml& signature : item.list())
        rule.recognised_by.push_back(paths_of(signature, rule.command));
    } else if (item.key == "by_hand") {
      for (const Yaml& edit : item.map()) {
        edit.allow_keys({"said_by", "change"});
        rule.by_hand[edit.key] = {edit.at("said_by").strings(),
                                  std::string(trim(edit.at("change").scalar()))};
      }
    } else if (item.key == "refused") {
      for (const Yaml& key : item.map())
        rule.refused[parse_key(key.key, rule.command).path] = trim(key.scalar());
    } else if (item.key == "expects") {
      for (const Yaml& key : item.map())
        rule.expects[key.key == "name" ? kNetworkSetting : parse_key(key.key, rule.command).path] =
            key.strings();
    }
  }
}

}  // namespace plan
