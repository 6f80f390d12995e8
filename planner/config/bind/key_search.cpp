#include "config/bind/key_search.hpp"

#include "config/bind/key_pattern.hpp"
#include "config/syntax/edit.hpp"

namespace plan {
namespace {

std::string bare_name(const std::string& flag) {
  const std::string name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  return name.ends_with('=') ? name.substr(0, name.size() - 1) : name;
}

bool names_entry(const std::string& choices, const Entry& entry) {
  const Strings all = split(choices, '|');
  return std::any_of(all.begin(), all.end(), [&](const std::string& choice) {
    const bool is_flag = entry.key.starts_with('-');
    if (is_flag ? choice.ends_with('=') : choice.starts_with('-')) return false;
    return is_one_of(bare_name(choice), bare_name(entry.key));
  });
}

bool has_word(const ShellCommand& command, const std::string& choices) {
  if (is_script(choices)) return is_one_of(choices, command.script);
  return std::any_of(command.words.begin(), command.words.end(),
                     [&](const std::string& word) { return is_one_of(choices, word); });
}

// Every flag that the rule names.
Strings known_flags(const ConfigRule& rule) {
  std::vector<Key> keys = rule.ignored;
  keys.insert(keys.end(), rule.unmodelled.begin(), rule.unmodelled.end());
  for (const auto& [setting, binding] : rule.settings)
    keys.insert(keys.end(), binding.keys.begin(), binding.keys.end());
  Strings flags;
  for (const Key& key : keys) {
    for (const std::string& choice : split(last_word(key.path), '|')) flags.push_back(choice);
  }
  return flags;
}

}  // namespace

std::string plain_text(const Literal& literal) {
  if (const std::optional<double> number = number_in(literal)) return format_number(*number);
  if (literal.kind != Literal::Kind::list) return literal.plain();
  Strings items;
  for (const Literal& item : literal.items) items.push_back(plain_text(item));
  return join(items, ",");
}

std::vector<const ShellCommand*> KeySearch::commands_for(const std::string& key) const {
  const Strings words = split(key, ' ');
  std::vector<const ShellCommand*> picked;
  for (const ShellCommand& command : config_.document().commands) {
    // A file of nothing but flags is for whichever script reads it.
    const bool is_only_flags = !command.words.empty() && command.words[0].starts_with('-') &&
                               config_.document().commands.size() == 1 && is_script(words[0]);
    const auto is_there = [&](const std::string& word) { return has_word(command, word); };
    if (is_only_flags || std::all_of(words.begin(), words.end() - 1, is_there)) picked.push_back(&command);
  }
  return picked;
}

// argparse takes any start of a flag that fits no other.
bool KeySearch::abbreviates(const Entry& entry, const Key& key) const {
  constexpr size_t kShortestAbbreviation = 5;
  const Strings flags = split(last_word(key.path), '|');
  const auto starts_so = [&](const std::string& flag) { return flag.starts_with(entry.key); };
  const bool holds_word = entry.value.kind == Literal::Kind::scalar && !number_in(entry.value);
  if (key.is_exact || !entry.key.starts_with("--") || entry.key.size() < kShortestAbbreviation ||
      (holds_word && key.values.empty()) || std::none_of(flags.begin(), flags.end(), starts_so))
    return false;
  const Strings known = known_flags(rule_);
  return std::none_of(known.begin(), known.end(),
                      [&](const std::string& flag) { return starts_so(flag) && !has_item(flags, flag); });
}

Entries KeySearch::in_commands(const Key& key) const {
  Entries found;
  if (rule_.whole_paths && !key.is_exact && !is_command_key(key.path)) return found;
  const std::vector<const ShellCommand*> commands = commands_for(key.path);
  const std::string name = last_word(key.path);
  for (const Entry& entry : config_.entries()) {
    if ((names_entry(name, entry) || abbreviates(entry, key)) &&
        std::binary_search(commands.begin(), commands.end(), config_.command_of(entry)))
      found.push_back(&entry);
  }
  // A scheduler's --gpus is not the trainer's.
  const auto is_wrappers = [](const Entry* entry) { return entry->role == Entry::Role::wrapper; };
  if (!key.is_exact || !std::ranges::all_of(found, is_wrappers)) std::erase_if(found, is_wrappers);
  // A variable that only carries its value into a flag of the same name is not a second place.
  const auto is_variable = [](const Entry* entry) { return entry->is_variable; };

  if (!std::all_of(found.begin(), found.end(), is_variable)) std::erase_if(found, is_variable);
  return found;
}

Entries KeySearch::at_path(const Key& key) const {
  Entries exact;
  Entries loose;
  const KeyPattern pattern(key.path);
  const bool is_plain = KeyPattern::is_plain(key.path);
  const bool may_be_short = !config_.inherits() && (key.is_exact || !rule_.whole_paths);
  const std::string ending = "." + key.path;
  const KeyPattern::Lookup lookup = [&](const std::string& path) { return config_.entry_at(path); };
  for (const Entry& entry : config_.entries()) {
    const ShellCommand* command = config_.command_of(entry);
    const bool is_for_job = config_.job_command() == nullptr || command == config_.job_command();
    if (command != nullptr && (entry.role != Entry::Role::pair || !is_for_job)) continue;
    if (entry.key == key.path || (!is_plain && pattern.fits(entry.key, lookup))) exact.push_back(&entry);
    if (may_be_short && entry.key.ends_with(ending) && !entry.is_variable) loose.push_back(&entry);
  }
  return exact.empty() ? loose : exact;
}

bool KeySearch::applies(const Key& key) const {
  return (key.only_if.empty() || holds(key.only_if)) && (key.unless.empty() || !holds(key.unless));
}

Entries KeySearch::matches(const Key& key) const {
  if (!applies(key)) return {};
  if (!config_.is_script()) return at_path(key);
  const Entries found = is_command_key(key.path) || has_text(key.path, " ") ? Entries() : at_path(key);
  return found.empty() ? in_commands(key) : found;
}

bool KeySearch::holds(const std::string& condition) const {
  const size_t is = condition.find(" is ");
  const Entries found = matches(condition.substr(0, is));
  return std::any_of(found.begin(), found.end(), [&](const Entry* entry) {
    if (is != std::string::npos) return is_one_of(condition.substr(is + 4), plain_text(entry->value));
    return entry->value.kind != Literal::Kind::null && to_boolean(entry->value.plain()) != false;
  });
}

}  // namespace plan
