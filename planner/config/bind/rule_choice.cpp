#include "config/bind/rule_choice.hpp"

#include "config/bind/key_search.hpp"
#include "config/bind/kinds.hpp"
#include "config/bind/launch.hpp"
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
    const bool is_elsewhere =
        batch != nullptr && config.command_reading(entry) != config.command_reading(*batch);
    if (is_called(entry, name) && !entry.is_variable && kind_of(config, entry) != nullptr &&
        (is_for_testing || !(is_elsewhere || is_for_evaluation(config.key_of(entry)))))
      found.push_back(&entry);
  }
  return found;
}

bool is_surely_batch(const Config& config, const Entry& entry) {
  const ShellCommand* command = config.command_of(entry);
  const bool is_local = config.settings().syntax == Syntax::python && spelt_name(entry.key) == "batch";
  return has_item(spellings().batch.certain, replace_all(spelt_name(entry.key), "_", "")) && !is_local &&
         !is_for_evaluation(config.key_of(entry)) && (command == nullptr || !command->evaluates());
}

// A setting of Lightning's Trainer, in a config or as LightningCLI's flag.
const Entry* lightning_entry(const Config& config, const Strings& keys) {
  const auto found = std::ranges::find_if(config.entries(), [&](const Entry& entry) {
    return has_item(keys, entry.key.substr(entry.key.starts_with("--") ? 2 : 0)) &&
           entry.value.kind != Literal::Kind::null;
  });
  return found == config.entries().end() ? nullptr : &*found;
}

void bind_usual_spellings(const Config& config, ConfigRule& rule) {
  const Entries batches = batch_candidates(config);
  const bool is_certain = batches.size() == 1 && is_surely_batch(config, *batches[0]);
  // A binding without keys finds nothing, and whoever needs the batch then names the candidates.
  rule.settings["batch"] = is_certain ? binding_to(config.key_of(*batches[0])) : Binding();
  for (const auto& [setting, name] :
       {std::pair{"chunks", "chunk_sizes"}, std::pair{"input_size", "input_size"},
        std::pair{"test_scales", "scales"}}) {
    Entries found = entries_called(config, name, is_certain ? batches[0] : nullptr);
    std::erase_if(found,
                  [&](const Entry* entry) { return is_width_of_layer(config, *entry, rule.takes_images); });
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

void bind_visible_devices(const Config& config, const ShellCommand& command, ConfigRule& rule) {
  const std::string key = strf("{}{}CUDA_VISIBLE_DEVICES", command.script, command.script.empty() ? "" : " ");
  const Entries lists = KeySearch(config, rule).matches(key);
  const bool is_its =
      lists.size() == 1 && (config.command_of(*lists[0]) == &command || command.words.empty());
  if (is_its && plain_text(lists[0]->value).find_first_not_of("0123456789,") == std::string::npos)
    rule.settings.try_emplace("gpu_list", binding_to(key));
}

// A run option that follows from how the job is started. No key holds it.
void imply(const char* option, const char* value, ConfigRule& rule) {
  rule.settings.try_emplace(option, Binding{.fallback = value, .is_hint = true});
}

// A count, or a list of the devices' numbers. A word such as `auto` takes all that there are.
void bind_lightning_devices(const Config& config, ConfigRule& rule) {
  if (const Entry* devices = lightning_entry(config, spellings().batch.lightning_devices)) {
    const bool is_list = devices->value.kind == Literal::Kind::list;
    // A script that says it takes one GPU is planned for one, and is not corrected to take more.
    if (is_list || to_integer(devices->value.text) > 1 || is_computed(devices->value))
      rule.settings.try_emplace(is_list ? "gpu_list" : "gpu_count", binding_to(config.key_of(*devices)));
  }
  if (const Entry* machines = lightning_entry(config, spellings().batch.lightning_machines))
    rule.settings.try_emplace("machines", binding_to(config.key_of(*machines)));
}

// Whose batch the file's number is, and which keys count those who share it.
void bind_sharing(const Config& config, const std::map<std::string, std::string>& bound, ConfigRule& rule) {
  const std::vector<Key> keys =
      rule.settings[bound.contains("batch_per_gpu") ? "batch_per_gpu" : "batch"].keys;
  const Entries batches = keys.empty() ? batch_candidates(config) : KeySearch(config, rule).matches(keys[0]);
  if (batches.empty()) return;
  const ShellCommand* command = config.command_reading(*batches[0]);
  const Launch launch = launch_of(config, command);
  const bool is_lightning = lightning_entry(config, spellings().batch.lightning_signs) != nullptr;
  if (is_lightning) bind_lightning_devices(config, rule);
  if (command != nullptr && !rule.settings.contains("gpu_count"))
    bind_visible_devices(config, *command, rule);
  // Under a launcher even one GPU trains with DistributedDataParallel. Lightning by itself starts it for
  // several.
  if (!launch.launcher.empty() || is_lightning) imply("parallel", "ddp", rule);
  if (launch.launcher.empty() && is_lightning) imply("distributed_alone", "off", rule);
  if (bound.contains("batch") || bound.contains("batch_per_gpu") || !rule.settings["chunks"].keys.empty())
    return;
  const std::string name = spelt_name(batches[0]->key);
  if (fits_any(spellings().batch.of_all_gpus, name)) return;
  const bool says_each = fits_any(spellings().batch.of_each_gpu, name);
  rule.is_batch_unclaimed = !says_each && !is_lightning && launch.launcher.empty();
  if (rule.is_batch_unclaimed) return;
  if (!says_each && command != nullptr) rule.batch_divided_at = batch_division_in(config, *command);
  rule.settings["batch_per_gpu"] = rule.settings.at("batch");
  rule.settings.erase("batch");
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
    if (key.starts_with(rule.command + "|") && is_script(command))
      key.replace(0, rule.command.size(), command);
  };
  const auto move_all = [&](std::vector<Key>& keys) {
    for (Key& key : keys) {
      for (std::string* part : {&key.path, &key.only_if, &key.unless}) move(*part);
    }
  };
  for (auto& [setting, binding] : rule.settings) move_all(binding.keys);
  move_all(rule.ignored);
  move_all(rule.unmodelled);
  std::ranges::for_each(rule.network.keys, move);
  std::ranges::for_each(rule.network.needs, move);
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
  Entries candidates;
  for (const Entry& entry : config.entries()) {
    const bool is_code =
        entry.command >= 0 || (config.settings().syntax == Syntax::python && !config.inherits());
    const SettingKind* kind = kind_of(config, entry);
    if (kind != nullptr && kind->name == "batch" && !is_called(entry, "chunk_sizes") && !entry.is_variable &&
        entry.value.kind != Literal::Kind::null &&
        !is_for_evaluation(is_code && entry.role != Entry::Role::pair ? last_name(entry.key) : entry.key))
      candidates.push_back(&entry);
  }
  // Beside one that is sure to be for training, that of a command which only evaluates is no rival.
  const auto is_sure = [&](const Entry* entry) { return is_surely_batch(config, *entry); };
  if (std::ranges::any_of(candidates, is_sure)) {
    std::erase_if(candidates, [&](const Entry* entry) {
      return entry->command >= 0 && config.command_of(*entry)->evaluates();
    });
  }
  return candidates;
}

ConfigRule rule_for(const Config& config, ConfigRule rule, const std::map<std::string, std::string>& bound) {
  // Keys that suit another file than the trainer's own say nothing about this one.
  const bool is_unknown = is_plan_file(config) || rule.settings.empty();
  if (is_unknown)
    (is_plan_file(config) ? bind_plan_file : bind_usual_spellings)(
        config, rule = {.takes_images = rule.takes_images});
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
  if (is_unknown && !is_plan_file(config)) bind_sharing(config, bound, rule);
  return rule;
}

}  // namespace plan
