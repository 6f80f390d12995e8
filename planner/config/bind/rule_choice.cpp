#include "config/bind/rule_choice.hpp"

#include "config/bind/key_search.hpp"
#include "config/bind/spellings.hpp"
#include "model/trainer/run_options.hpp"

namespace plan {
namespace {

bool is_for_evaluation(const std::string& key) { return stage_of(key) > Stage::training; }

bool is_called(const Entry& entry, const std::string& name) {
  return replace_all(spelt_name(entry.key), "_", "") == replace_all(name, "_", "");
}

Binding binding_to(const std::string& path) { return {.keys = {{.path = path, .is_exact = true}}}; }

// In the batch's own command, where there is one: other commands have other flags.
Entries entries_called(const Config& config, const std::string& name, const Entry* batch) {
  Entries found;
  for (const Entry& entry : config.entries()) {
    const bool is_for_testing = name == "scales";
    const bool is_elsewhere = batch != nullptr && entry.command != batch->command;
    if (is_called(entry, name) && !entry.is_variable && kind_of(config, entry) != nullptr &&
        (is_for_testing || !(is_elsewhere || is_for_evaluation(config.key_of(entry)))))
      found.push_back(&entry);
  }
  return found;
}

void bind_usual_spellings(const Config& config, ConfigRule& rule) {
  const Entries batches = batch_candidates(config);
  const bool is_certain = batches.size() == 1 && is_called(*batches[0], "batch_size") &&
                          !is_for_evaluation(config.key_of(*batches[0]));
  // A binding without keys finds nothing, and whoever needs the batch then names the candidates.
  rule.settings["batch"] = is_certain ? binding_to(config.key_of(*batches[0])) : Binding();
  for (const auto& [setting, name] :
       {std::pair{"chunks", "chunk_sizes"}, std::pair{"input_size", "input_size"},
        std::pair{"test_scales", "scales"}}) {
    Entries found = entries_called(config, name, is_certain ? batches[0] : nullptr);
    std::erase_if(found, [&](const Entry* entry) { return is_width_of_layer(config, *entry); });
    const bool is_sole = found.size() == 1 || (!found.empty() && found[0]->key == name);
    rule.settings[setting] = is_sole ? binding_to(config.key_of(*found[0])) : Binding();
  }
}

void bind_plan_file(const Config& config, ConfigRule& rule) {
  for (const auto& [setting, key] :
       {std::pair{"batch", "batch_size"}, std::pair{"chunks", "chunk_sizes"},
        std::pair{"input_size", "input_size"}, std::pair{"test_scales", "scales"}})
    rule.settings[setting] = config.entry_at(key) != nullptr ? binding_to(key) : Binding();
  for (const RunOption& option : run_option_table()) {
    if (config.entry_at(option.name) != nullptr) rule.settings[option.name] = binding_to(option.name);
  }
  for (const Entry& entry : config.entries()) {
    if (entry.key != strf("{}.{}", kParametersSection, last_name(entry.key))) continue;
    rule.settings[last_name(entry.key)] = binding_to(entry.key);
    rule.parameters.push_back(last_name(entry.key));
  }
}

// A launcher starts the script once for each GPU, and each process reads the same batch.
void bind_launcher(const Config& config, bool batch_is_total, ConfigRule& rule) {
  const char* setting = rule.settings.contains("batch") ? "batch" : "batch_per_gpu";
  const std::vector<Key> keys = rule.settings[setting].keys;
  const Entries batches = keys.empty() ? Entries() : KeySearch(config, rule).matches(keys[0]);
  const ShellCommand* command = batches.size() == 1 ? config.command_of(*batches[0]) : nullptr;
  if (command == nullptr) return;
  const std::string script = command->script.empty() ? "" : command->script + " ";
  for (const std::string& key : {script + "CUDA_VISIBLE_DEVICES", std::string("CUDA_VISIBLE_DEVICES")}) {
    const Entries lists = KeySearch(config, rule).matches(key);
    const bool is_its = lists.size() == 1 && (lists[0]->command == batches[0]->command ||
                                              config.command_of(*lists[0])->words.empty());
    if (is_its && plain_text(lists[0]->value).find_first_not_of("0123456789,") == std::string::npos)
      rule.settings.try_emplace("gpu_list", binding_to(key));
  }
  for (const auto& [launcher, processes] : spellings().launchers) {
    if (!has_item(command->words, launcher)) continue;
    if (!batch_is_total && rule.settings.contains("batch")) {
      rule.settings["batch_per_gpu"] = rule.settings.at("batch");
      rule.settings.erase("batch");
    }
    Binding count = binding_to(strf("{} {}{}", launcher, script, join(spellings().process_flags, "|")));
    Binding parallel = count;
    parallel.keys[0].values = {{"*", "ddp"}};
    parallel.fallback = "ddp";
    parallel.is_hint = true;
    rule.settings.try_emplace("parallel", parallel);
    if (processes > 0) count.fallback = std::to_string(processes);
    // A word such as `gpu` starts one for each that is visible.
    const Entries stated = KeySearch(config, rule).matches(count.keys[0]);
    if (stated.empty() || to_integer(stated[0]->value.text)) rule.settings.try_emplace("gpu_count", count);
  }
}

void require_command(const Config& config, const ConfigRule& rule, const std::string& setting,
                     const std::string& key) {
  if (config.document().syntax != Syntax::shell || !has_text(key, " ") ||
      !KeySearch(config, rule).commands_for(key).empty())
    return;
  Strings scripts;
  for (const ShellCommand& command : config.document().commands) {
    if (!command.script.empty() && !has_item(scripts, in_quotes(command.script)))
      scripts.push_back(in_quotes(command.script));
  }
  throw InputError(
      {config.document().path},
      strf("--bind {}: no command here has {}{}", setting, in_quotes(key.substr(0, key.rfind(' '))),
           scripts.empty() ? "" : "; the file runs " + join(scripts, ", ")));
}

// The user has said which command trains, so the trainer's other flags are looked for there too.
void retarget(ConfigRule& rule, const std::string& command) {
  const auto move = [&](std::string& key) {
    if (key.starts_with(rule.command + " ")) key.replace(0, rule.command.size(), command);
  };
  const auto move_all = [&](std::vector<Key>& keys) {
    for (Key& key : keys) {
      for (std::string* part : {&key.path, &key.only_if, &key.unless}) move(*part);
    }
  };
  for (auto& [setting, binding] : rule.settings) move_all(binding.keys);
  move_all(rule.ignored);
  move_all(rule.unmodelled);
  std::for_each(rule.network.keys.begin(), rule.network.keys.end(), move);
  std::map<std::string, Strings> expects;
  for (const auto& [key, values] : rule.expects) {
    std::string moved = key;
    move(moved);
    expects[moved] = values;
  }
  rule.expects = std::move(expects);
  rule.command = command;
}

void lay_over(const Config& config, const std::string& setting, const std::string& keys, ConfigRule& rule) {
  const Binding old = rule.settings[setting];
  Binding& binding = rule.settings[setting] = {};
  for (const std::string& key : split(keys, ',')) {
    require_command(config, rule, setting, key);
    binding.keys.push_back({.path = key, .is_exact = true});
    if (!old.keys.empty()) binding.keys.back().values = old.keys.back().values;
  }
}

}  // namespace

bool is_plan_file(const Config& config) {
  const auto has = [&](const char* key) { return config.entry_at(key) != nullptr; };
  const Syntax syntax = config.document().syntax;
  return (syntax == Syntax::yaml || syntax == Syntax::json) && has("format") && has("model") &&
         has("chunk_sizes");
}

const TrainerFile* recognise_trainer(const Config& config) {
  const TrainerFile* recognised = nullptr;
  if (is_plan_file(config)) return nullptr;
  for (const TrainerFile& trainer : builtin_trainers()) {
    const ConfigRule rule = trainer.config_rule();
    const KeySearch search(config, rule);
    const auto is_there = [&](const std::string& key) {
      return has_text(key, " is ")
                 ? search.holds(key)
                 : !search.matches(Key{.path = key, .is_exact = is_command_key(key)}).empty();
    };
    const auto has_all = [&](const Strings& keys) { return std::all_of(keys.begin(), keys.end(), is_there); };
    if (std::none_of(rule.recognised_by.begin(), rule.recognised_by.end(), has_all)) continue;
    if (recognised != nullptr) return nullptr;
    recognised = &trainer;
  }
  return recognised;
}

std::vector<const Entry*> batch_candidates(const Config& config) {
  // In code, what a function or a script is called says too little about what it does.
  const bool is_code =
      config.document().syntax == Syntax::python || config.document().syntax == Syntax::shell;
  Entries candidates;
  for (const Entry& entry : config.entries()) {
    const SettingKind* kind = kind_of(config, entry);
    if (kind != nullptr && kind->name == "batch" && !is_called(entry, "chunk_sizes") && !entry.is_variable &&
        entry.value.kind != Literal::Kind::null &&
        !is_for_evaluation(is_code ? last_name(entry.key) : entry.key))
      candidates.push_back(&entry);
  }
  return candidates;
}

ConfigRule rule_for(const Config& config, ConfigRule rule, const std::map<std::string, std::string>& bound) {
  // Keys that suit another file than the trainer's own say nothing about this one.
  const bool is_unknown = is_plan_file(config) || rule.settings.empty();
  if (is_unknown) (is_plan_file(config) ? bind_plan_file : bind_usual_spellings)(config, rule = {});
  for (const auto& [setting, other] :
       {std::pair{"batch", "batch_per_gpu"}, std::pair{"batch_per_gpu", "batch"},
        std::pair{"input_size_wh", "input_size"}}) {
    if (bound.contains(setting)) rule.settings.erase(other);
  }
  for (const auto& [setting, keys] : bound) {
    const bool picks_command = setting.starts_with("batch") && has_text(keys, " ") && !rule.command.empty();
    if (picks_command) retarget(rule, keys.substr(0, keys.rfind(' ')));
  }
  for (const auto& [setting, keys] : bound) lay_over(config, setting, keys, rule);
  if (is_unknown) bind_launcher(config, bound.contains("batch"), rule);
  return rule;
}

}  // namespace plan
