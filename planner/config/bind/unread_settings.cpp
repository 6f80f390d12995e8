#include "config/bind/unread_settings.hpp"

#include <set>

#include "config/bind/network_match.hpp"
#include "config/bind/spellings.hpp"
#include "config/correct/plan_file.hpp"

namespace plan {
namespace {

std::string joined_values(const Entries& entries) {
  Strings values;
  for (const Entry* entry : entries) values.push_back(plain_text(entry->value));
  return join(values, ",");
}

std::string shown(const Entry& entry) {
  const bool is_bare =
      entry.value.kind == Literal::Kind::map || (entry.command >= 0 && entry.value.begin == entry.value.end);
  return is_bare ? in_quotes(entry.key)
                 : strf("{} ({})", in_quotes(entry.key), in_quotes(trim(plain_text(entry.value))));
}

class UnreadSearch {
 public:
  UnreadSearch(const BoundConfig& bound, const Reading& reading)
      : bound_(bound), config_(bound.config), search_(bound.search()), reading_(reading) {}

  Findings run() {
    for (const std::string& base : config_.missing_bases())
      add({config_.document().path},
          strf("whatever {} sets was not used, since that file cannot be read", in_quotes(base)));
    if (config_.inherits()) taken_.insert(config_.entry_at("_BASE_"));
    for (const auto& [setting, binding] : bound_.rule.settings) take_setting(setting, binding);
    note_unseen_changes();
    for (const Key& key : bound_.rule.ignored) take(search_.matches(key));
    take_network();
    note_hidden_settings();
    for (const Key& key : bound_.rule.unmodelled) {
      for (const Entry* entry : search_.matches(key)) {
        const SettingKind* kind = kind_of(config_, *entry);
        if (entry->value.kind != Literal::Kind::map && taken_.insert(entry).second && counts(*entry, kind))
          add(entry->where, strf("{} changes the memory in a way that plan does not model, so this plan is "
                                 "for a run without it",
                                 shown(*entry)));
      }
    }
    for (const Entry& entry : config_.entries()) {
      if (!taken_.contains(&entry) && !entry.is_variable) judge(entry);
    }
    return capped();
  }

 private:
  void add(const Location& where, std::string message, Severity severity = Severity::risk) {
    findings_.push_back({.code = FindingCode::unread_setting,
                         .message = std::move(message),
                         .where = where,
                         .severity = severity});
  }

  void take(const Entries& entries) { taken_.insert(entries.begin(), entries.end()); }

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
    add(variable.where,
        strf("{} is a plain variable that nothing reads. What runs is {}, in {} at {}:{}, and this plan is "
             "for that",
             shown(variable), printable(joined_values(used)), in_quotes(used[0]->key),
             printable(used[0]->where.file), used[0]->where.line),
        config_.distance_of(variable) < distance ? Severity::risk : Severity::note);
  }

  // As `cfg.update(load(path))`, which may replace a value that was read. A merged config has its own
  // account.
  void note_unseen_changes() {
    const Document& document = config_.document();
    if (config_.merged() != nullptr) return;
    const LineIndex lines(document);
    const auto is_unseen = [](const Literal& item) {
      return item.name.empty() && item.kind != Literal::Kind::map;
    };
    for (const Assignment& change : document.assignments) {
      const std::vector<Literal>& items = change.value.items;
      const auto is_affected = [&](const Entry* entry) {
        return entry != nullptr && entry->key.starts_with(change.target + ".") &&
               entry->value.end < change.value.begin;
      };
      const bool is_opaque =
          change.value.kind == Literal::Kind::computed || std::any_of(items.begin(), items.end(), is_unseen);
      if (change.kind != Assignment::Kind::set && is_opaque &&
          std::any_of(taken_.begin(), taken_.end(), is_affected))
        add(lines.at(change.value.begin), strf("this statement changes {} in a way that plan cannot see, and "
                                               "may replace what was read from it",
                                               in_quotes(change.target)));
    }
  }

  void note_hidden_settings() {
    for (const std::string& setting : setting_names()) {
      if (has_item(Strings{"learning_rate", "schedule", "written_for"}, setting)) continue;
      for (const Entry* entry : bound_.computed_around(setting)) {
        if (computed_.insert(entry).second && counts(*entry, nullptr))
          add(entry->where,
              strf("{} is computed, and a config is never executed, so the settings inside it were not used",
                   shown(*entry)));
      }
    }
    taken_.insert(computed_.begin(), computed_.end());
  }

  void take_network() {
    if (reading_.built_network) {
      for (const std::string& key : bound_.rule.network.keys) take(search_.matches(key));
    } else if (reading_.knows_network) {
      for (const Entry* entry : network_entries(bound_)) {
        if (taken_.insert(entry).second && entry->value.kind == Literal::Kind::computed &&
            computed_.insert(entry).second)
          add(entry->where,
              strf("{} is computed, and a config is never executed, so the usual network was planned",
                   shown(*entry)));
      }
    } else if (const auto name = bound_.has(kNetworkSetting) ? std::nullopt : network_name(bound_)) {
      add(name->where, strf("the trainer builds {} from this config, and plan cannot tell whether that is "
                            "the network given with --model",
                            in_quotes(name->value)));
    }
  }

  bool counts(const Entry& entry, const SettingKind* kind) const {
    if (used_values_.contains({spelt_name(entry.key), plain_text(entry.value)})) return false;
    // In a list of GPUs, 0 is one of them.
    const bool names_first_gpu = kind != nullptr && kind->name == "processes" && entry.value.text == "0";
    if (is_neutral(entry.value, kind) && !names_first_gpu) return false;
    const Stage stage = stage_of(config_.key_of(entry));
    if (reading_.mode == Mode::train)
      return stage != Stage::testing &&
             (kind == nullptr || kind->name != "scales" || stage == Stage::training);
    return stage != Stage::training && (kind == nullptr || !kind->is_for_training);
  }

  bool is_given_by_flag(const Entry& entry, const SettingKind& kind) const {
    if (has_item(reading_.options_from_flags, kind.option)) return true;
    if (kind.name != "size" || !reading_.input_from_flag) return false;
    const std::vector<int64_t> sides = reading_.input_from_flag->sides();
    const std::string value = "," + plain_text(entry.value);
    const bool is_level = std::equal(sides.begin() + 1, sides.end(), sides.begin());
    return value.ends_with("," + join(sides, ",")) || (is_level && value == strf(",{}", sides[0]));
  }

  // A known trainer's file may also hold its loop, whose variables are called `net` and `optimizer`.
  bool is_trainers_own_code(const Entry& entry, const SettingKind& kind) const {
    const bool is_code = config_.document().syntax == Syntax::python && config_.merged() == nullptr;
    return is_code && entry.value.kind == Literal::Kind::computed && !kind.takes_numbers &&
           !bound_.rule.recognised_by.empty();
  }

  void judge(const Entry& entry) {
    const bool may_hold_flags = entry.key.starts_with('$') && entry.value.kind == Literal::Kind::computed &&
                                used_commands_.contains(entry.command) && !has_text(entry.value.text, "/");
    if (may_hold_flags)
      return add(entry.where,
                 strf("{} may hold further flags, which plan cannot see", in_quotes(entry.value.text)));
    const SettingKind* kind = kind_of(config_, entry);
    if (kind == nullptr || is_trainers_own_code(entry, *kind) || !counts(entry, kind) ||
        is_given_by_flag(entry, *kind))
      return;
    const std::string remedy =
        !kind->option.empty()   ? "Give its value with " + run_option(kind->option).flag()
        : kind->name == "size"  ? "If it is the input, give it with --input or --bind input_size=KEY"
        : kind->name == "model" ? "See that --model is that network"
        : kind->name == "processes"
            ? "Bind it as gpu_count or gpu_list, and bind batch_per_gpu if the batch is each GPU's"
            : "Allow for it yourself";
    add(entry.where,
        strf("{} looks as if it decides {}, and was not used. {}", shown(entry), kind->decides, remedy));
  }

  Findings capped() {
    constexpr size_t kMostShown = 20;
    if (findings_.size() <= kMostShown) return findings_;
    const size_t more = findings_.size() - kMostShown;
    findings_.erase(findings_.begin() + kMostShown, findings_.end());
    add({config_.document().path}, strf("{} more such keys were not used", more));
    return findings_;
  }

  const BoundConfig& bound_;
  const Config& config_;
  const KeySearch search_;
  const Reading& reading_;
  std::set<const Entry*> taken_;
  std::set<const Entry*> computed_;  // Those that have been reported as that.
  std::set<std::pair<std::string, std::string>> used_values_;
  std::set<int> used_commands_;
  Findings findings_;
};

}  // namespace

Findings unread_settings(const BoundConfig& config, const Reading& reading) {
  return is_plan_file(config.config) ? Findings() : UnreadSearch(config, reading).run();
}

}  // namespace plan
