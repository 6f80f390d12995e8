#include "config/bind/unread_settings.hpp"

#include <set>

#include "answer/judge.hpp"
#include "config/bind/kinds.hpp"
#include "config/bind/network_match.hpp"
#include "config/bind/one_gpu.hpp"
#include "config/bind/rule_choice.hpp"
#include "config/syntax/named_config.hpp"

namespace plan {
namespace {

std::string joined_values(const Entries& entries) {
  Strings values;
  for (const Entry* entry : entries) values.push_back(plain_text(entry->value));
  return join(values, ",");
}

// 'ResNet-50' and 'resnet50' are one name.
std::string bare_letters(const std::string& name) {
  std::string letters = lower(name);
  std::erase_if(letters, [](char c) { return c == '_' || !is_name_character(c); });
  return letters;
}

class UnreadSearch {
 public:
  UnreadSearch(const BoundConfig& bound, const Reading& reading)
      : bound_(bound), config_(bound.config), search_(bound.search()), reading_(reading) {}

  Findings run() {
    take_named_config();
    if (const std::optional<OneGpu> one = one_gpu_of(bound_)) taken_.insert(one->entry);
    for (const char* key : {"_BASE_", "_base_"})
      taken_.insert(config_.inherits() ? config_.entry_at(key) : nullptr);
    for (const auto& [setting, binding] : bound_.rule.settings) take_setting(setting, binding);
    take_launch();
    for (const Key& key : bound_.rule.ignored) take(search_.matches(key));
    take_network();
    note_unseen_effects();
    note_hidden_settings();
    for (const Key& key : bound_.rule.unmodelled) {
      for (const Entry* entry : search_.matches(key)) {
        const SettingKind* kind = kind_of(config_, *entry);
        if (entry->value.kind != Literal::Kind::map && taken_.insert(entry).second && counts(*entry, kind))
          add(entry->where, UnmodelledKey{quoted_back(*entry)});
      }
    }
    for (const Entry& entry : config_.entries()) {
      if (!taken_.contains(&entry) && !entry.is_variable) examine(entry);
    }
    return findings_;
  }

  // After `run`.
  Entries keys_for(const RunOption& option) const {
    Entries found;
    for (const Entry& entry : config_.entries()) {
      const SettingKind* kind =
          taken_.contains(&entry) || entry.is_variable ? nullptr : kind_of(config_, entry);
      if (kind != nullptr && kind->option == option.name && is_for_this_mode(entry, kind) &&
          !is_trainers_own_code(entry, *kind) && !is_ignored(entry))
        found.push_back(&entry);
    }
    return found;
  }

 private:
  void add(const Location& where, Fact auto fact) { findings_.emplace_back(std::move(fact), where); }

  void take(const Entries& entries) { taken_.insert(entries.begin(), entries.end()); }

  void take_named_config() {
    std::string flag;
    Location where =
        config_.job_command() != nullptr ? config_.job_command()->where : Location{config_.document().path};
    for (const Entry& entry : config_.settings().entries) {
      if (config_.is_composed() && entry.key == "defaults") where = entry.where;
    }
    for (const Entry& entry : config_.entries()) {
      const bool is_looked_for = config_.has_named_config() || !config_.missing_bases().empty();
      if (!is_looked_for || !names_config(entry) || config_.command_of(entry) != config_.job_command())
        continue;
      taken_.insert(&entry);
      if (!config_.has_named_config()) flag = entry.key;
    }
    for (const std::string& base : config_.missing_bases())
      add(where, UnreadBase{base, flag, config_.is_script() && !config_.has_named_config()});
  }

  void take_setting(const std::string& setting, const Binding& binding) {
    const bool is_for_others =
        has_item(bound_.rule.parameters, setting) && !has_item(reading_.parameters, setting);
    if (is_for_others || (setting == kNetworkSetting && !(reading_.knows_network && network_name(bound_))))
      return;
    const Entries used = bound_.entries(setting);
    if (used.empty() && bound_.fallback(setting) == nullptr) return;
    take(used);
    for (const Entry* entry : used) {
      used_values_.emplace(spelt_name(entry->key), plain_text(entry->value));
      used_commands_.insert(entry->command);
      if (!has_item(Strings{"learning_rate", "schedule", "written_for"}, setting)) read_.insert(entry);
      if (!decides_verdict(setting)) continue;
      if (is_computed(entry->value) && computed_.insert(entry).second) note_unknown(*entry, setting);
      if (!entry->default_of.empty() && defaults_.insert(entry->default_of).second)
        add(entry->where, DefaultTaken{quoted_back(*entry), entry->default_of});
    }
    // A flag has taken the place of these, in the config that the script names.
    for (size_t i = 0; !used.empty() && used[0]->command >= 0 && i < binding.keys.size(); ++i) {
      for (const Entry* entry : search_.matches(binding.keys[i]))
        taken_.insert(entry->command < 0 ? entry : nullptr);
    }
    for (const std::string& key : binding.also) take(search_.matches(key));
    if (const Key* key = bound_.key_in_use(setting); key != nullptr && !key->only_if.empty())
      take(search_.matches(key->only_if.substr(0, key->only_if.find(" is "))));
    for (const Key& key : binding.keys) {
      for (const Entry* other : search_.applies(key) ? Entries() : search_.matches(key.path)) {
        if (taken_.insert(other).second && !key.unless.empty() && !used.empty() &&
            !runs_elsewhere(*other, binding))
          note_dead_variable(*other, used, setting);
      }
    }
  }

  bool runs_elsewhere(const Entry& variable, const Binding& binding) const {
    return std::any_of(binding.keys.begin(), binding.keys.end(), [&](const Key& key) {
      const Entries running = search_.matches(key);
      return std::any_of(running.begin(), running.end(), [&](const Entry* entry) {
        return plain_text(entry->value) == plain_text(variable.value);
      });
    });
  }

  // Whoever set it in a nearer file than the value that runs meant it to count.
  void note_dead_variable(const Entry& variable, const Entries& used, const std::string& setting) {
    const std::string value = plain_text(variable.value);
    const size_t distance = config_.distance_of(*used[0]);
    if (config_.merged() == nullptr || value == joined_values(used) ||
        config_.distance_of(variable) > distance ||
        (setting == "test_scales") != (reading_.mode == Mode::infer))
      return;
    add(variable.where, DeadVariable{.variable = quoted_back(variable),
                                     .running = {used[0]->key, joined_values(used)},
                                     .running_place = used[0]->where,
                                     .was_meant_to_count = config_.distance_of(variable) < distance});
  }

  bool decides_verdict(const std::string& setting) const {
    const bool trains = reading_.mode == Mode::train;
    if (has_item(Strings{"learning_rate", "schedule", "written_for"}, setting) ||
        setting == kNetworkSetting || has_item(reading_.options_from_flags, setting) ||
        has_item(reading_.parameters_from_flags, setting))
      return false;
    if (setting == "test_scales") return reading_.uses_scales;
    if (setting.starts_with("input_") || setting == "padded_size" || setting == "output_size")
      return trains && reading_.uses_input;
    if (setting.starts_with("batch") || has_text(setting, "chunk")) return trains && reading_.uses_batch;
    if (has_text(setting, "gpu") || setting == "machines") return trains && reading_.uses_batch;
    return true;
  }

  void note_unknown(const Entry& entry, const std::string& setting) {
    const Key* key = bound_.key_in_use(setting);
    if (key != nullptr && is_switch(*key) && entry.choices.empty()) {
      if (!has_text(entry.value.text, "/")) add(entry.where, UnseenFlags{entry.value.text});
      return;
    }
    const bool is_parameter =
        has_item(bound_.rule.parameters, setting) || has_item(reading_.parameters, setting);
    add({entry.where.file, entry.cause_line != 0 ? entry.cause_line : entry.where.line},
        UnknownValue{.entry = {entry.key, std::string(trim(entry.value.text))},
                     .line = entry.where.line,
                     .setting = setting,
                     .is_parameter = is_parameter,
                     .largest = largest_choice(entry)});
  }

  // How many share the batch matters only where it is the total.
  void take_launch() {
    const Launch launch = bound_.launch();
    take(launch.flags);
    if (const ShellCommand* command = bound_.training_command())
      used_commands_.insert(static_cast<int>(command - config_.document().commands.data()));
    for (const Entry* entry : launch.flags) {
      if (is_computed(entry->value) && bound_.has("batch") && decides_verdict("gpu_count"))
        note_unknown(*entry, "gpu_count");
    }
  }

  // Each variable once, at the first statement that may change what was read from it.
  void note_unseen_effects() {
    for (const Document& document : config_.documents()) {
      const LineIndex lines(document);
      std::map<std::string, size_t> offsets;
      for (const UnseenEffect& effect : document.effects) {
        const auto is_reached = [&](const Entry* entry) {
          return config_.may_change(document, effect, *entry);
        };
        if (std::ranges::none_of(read_, is_reached)) continue;
        size_t& offset = offsets.try_emplace(effect.name, effect.offset).first->second;
        offset = std::min(offset, effect.offset);
      }
      for (const auto& [name, offset] : offsets) add(lines.at(offset), UnseenChange{name});
    }
    for (const Location& where : config_.document().unread_commands) add(where, UnreadCommand{});
  }

  void note_hidden_settings() {
    for (const std::string& setting : setting_names()) {
      if (has_item(Strings{"learning_rate", "schedule", "written_for"}, setting)) continue;
      for (const Entry* entry : bound_.computed_around(setting)) {
        if (computed_.insert(entry).second && counts(*entry, nullptr))
          add(entry->where, ComputedKey{quoted_back(*entry)});
      }
    }
    taken_.insert(computed_.begin(), computed_.end());
  }

  void take_network() {
    if (reading_.built_network) {
      for (const std::string& key : bound_.rule.network.keys) take(search_.matches(key));
    } else if (reading_.knows_network) {
      for (const Entry* entry : network_entries(bound_)) {
        read_.insert(entry);
        if (taken_.insert(entry).second && entry->value.kind == Literal::Kind::computed &&
            computed_.insert(entry).second)
          add(entry->where, ComputedKey{.entry = quoted_back(*entry), .chooses_network = true});
      }
    } else if (const auto name = bound_.has(kNetworkSetting) ? std::nullopt : network_name(bound_)) {
      add(name->where, UnconfirmedNetwork{name->value});
    }
  }

  bool counts(const Entry& entry, const SettingKind* kind) const {
    if (used_values_.contains({spelt_name(entry.key), plain_text(entry.value)})) return false;
    if (is_computed(entry.value)) return is_for_this_mode(entry, kind);
    // In a list of GPUs, 0 is one of them.
    const bool names_first_gpu = kind != nullptr && kind->name == "processes" && entry.value.text == "0";
    return (!is_neutral(entry.value, kind) || names_first_gpu) && is_for_this_mode(entry, kind);
  }

  bool is_ignored(const Entry& entry) const {
    return std::ranges::any_of(reading_.ignored,
                               [&](const std::string& typed) { return names_key(typed, entry.key); });
  }

  // As `python eval.py` or `yolo val` after the command that trains, which is a job of its own.
  bool is_in_later_command(const Entry& entry) const {
    const ShellCommand* command = config_.command_of(entry);
    return command != nullptr && !used_commands_.contains(entry.command) && command->evaluates();
  }

  bool is_for_this_mode(const Entry& entry, const SettingKind* kind) const {
    const Stage stage = is_in_later_command(entry) ? Stage::testing : stage_of(config_.key_of(entry));
    if (reading_.mode == Mode::train)
      return stage != Stage::testing &&
             (kind == nullptr || kind->name != "scales" || stage == Stage::training);
    return stage != Stage::training && (kind == nullptr || !kind->is_for_training);
  }

  bool says_what_is_planned(const Entry& entry, const SettingKind& kind) const {
    if (kind.name == "model")
      return bare_letters(plain_text(entry.value)) == bare_letters(reading_.network_name);
    if (kind.name == "processes") {
      // Lightning's words for all the GPUs that there are, each with a process.
      const std::string value = plain_text(entry.value);
      return fits_any({"strategy", "devices"}, spelt_name(entry.key)) && bound_.has("batch_per_gpu") &&
             reading_.options.parallel == Parallel::ddp &&
             fits_any({"auto", "ddp", "ddp_find_unused*", "ddp_spawn*"}, value);
    }
    if (!kind.option.empty()) {
      const RunOption& option = run_option(kind.option);
      const std::optional<std::string> said = option.spelling_of(plain_text(entry.value));
      // Whether SGD has momentum is under another key, and the plan with it needs more.
      return said && (option.print(reading_.options) == *said ||
                      option.print(reading_.options) == *said + "-momentum");
    }
    if (kind.name != "size" || !reading_.input) return false;
    const std::vector<int64_t> sides = reading_.input->sides();
    const std::string value = "," + plain_text(entry.value);
    const bool is_level = std::equal(sides.begin() + 1, sides.end(), sides.begin());
    return value.ends_with("," + join(sides, ",")) || (is_level && value == strf(",{}", sides[0]));
  }

  // A known trainer's file may also hold its loop, whose variables are called `net` and `optimizer`.
  bool is_trainers_own_code(const Entry& entry, const SettingKind& kind) const {
    const bool is_code =
        entry.command < 0 && config_.settings().syntax == Syntax::python && config_.merged() == nullptr;
    return is_code && entry.value.kind == Literal::Kind::computed && !kind.takes_numbers &&
           !bound_.rule.recognised_by.empty();
  }

  void examine(const Entry& entry) {
    const bool is_used = used_commands_.contains(entry.command);
    const bool may_hold_flags = entry.role == Entry::Role::argument && is_computed(entry.value) && is_used &&
                                entry.choices.empty() && !has_text(entry.value.text, "/");
    if (may_hold_flags)
      return add({entry.where.file, std::max(entry.cause_line, 1)}, UnseenFlags{entry.value.text});
    if (is_used && names_config(entry))
      return add(entry.where, UnreadBase{entry.value.text, entry.key, true});
    // The -a of `uname -a` is no architecture.
    const ShellCommand* command = config_.command_of(entry);
    if (command != nullptr && !is_used && command->script.empty() && fits_pattern("-?", entry.key)) return;
    const SettingKind* kind = kind_of(config_, entry);
    if (kind == nullptr || is_trainers_own_code(entry, *kind) || !counts(entry, kind)) return;
    if (is_width_of_layer(config_, entry, bound_.rule.takes_images))
      return add(entry.where, LayerWidthKey{quoted_back(entry)});
    // One that is ignored is still handed over, so that the judge sees --ignore to have had its use.
    const bool is_settled =
        has_item(reading_.options_from_flags, kind->option) || says_what_is_planned(entry, *kind);
    if (is_settled && !is_ignored(entry)) return;
    const bool is_validation_batch = kind->name == "batch" && reading_.mode == Mode::train &&
                                     stage_of(config_.key_of(entry)) == Stage::validation;
    add(entry.where,
        UnreadKey{.entry = quoted_back(entry),
                  .kind = kind->name,
                  .decides = kind->decides,
                  .option = kind->option,
                  .validation_batch = is_validation_batch ? to_integer(entry.value.text) : std::nullopt});
  }

  const BoundConfig& bound_;
  const Config& config_;
  const KeySearch search_;
  const Reading& reading_;
  std::set<const Entry*> taken_;
  std::set<const Entry*> read_;      // Those of them whose values the plan rests on.
  std::set<std::string> defaults_;   // The variables that have been said to have theirs.
  std::set<const Entry*> computed_;  // Those that have been reported as that.
  std::set<std::pair<std::string, std::string>> used_values_;
  std::set<int> used_commands_;
  Findings findings_;
};

}  // namespace

Findings unread_settings(const BoundConfig& config, const Reading& reading) {
  return is_plan_file(config.config) ? Findings() : UnreadSearch(config, reading).run();
}

Entries unread_keys_for(const RunOption& option, const BoundConfig& config, const Reading& reading) {
  UnreadSearch search(config, reading);
  search.run();
  return search.keys_for(option);
}

KeyAndValue quoted_back(const Entry& entry) {
  const bool is_bare =
      entry.value.kind == Literal::Kind::map ||
      (entry.command >= 0 && entry.value.begin == entry.value.end && entry.value.text == "true");
  return {entry.key, is_bare ? std::nullopt : std::optional<std::string>(trim(plain_text(entry.value)))};
}

}  // namespace plan
