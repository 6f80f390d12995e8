#include "config/bind/bound_config.hpp"

#include <cmath>

#include "config/bind/key_pattern.hpp"
#include "config/bind/kinds.hpp"
#include "config/bind/rule_choice.hpp"
#include "config/syntax/edit.hpp"

namespace plan {
namespace {

Config as_read_by(const ConfigRule& rule, Config config) {
  if (rule.merges) config.merge();
  return config;
}

void collect_numbers(const Entry& entry, const Literal& literal, std::vector<double>& numbers) {
  if (literal.kind == Literal::Kind::list) {
    for (const Literal& item : literal.items) collect_numbers(entry, item, numbers);
  } else if (const auto number = number_in(literal)) {
    numbers.push_back(*number);
  } else {
    throw InputError(entry.where,
                     strf("{} must hold numbers, not {}", in_quotes(entry.key), in_quotes(literal.text)));
  }
}

[[noreturn]] void fail_repeated(const std::vector<const Entry*>& found) {
  throw InputError(found[1]->where,
                   strf("{} is set here and also on line {}, and plan does not guess which one counts",
                        in_quotes(found[1]->key), found[0]->where.line));
}

void require_one_training_command(const BoundConfig& bound) {
  if (bound.rule.command.empty()) return;
  const std::vector<const ShellCommand*> commands = bound.search().commands_for(bound.rule.command + " -");
  if (commands.size() < 2) return;
  throw InputError(
      commands[1]->where,
      strf("this command trains, and so does the one on line {}. plan takes one job at a time: put "
           "it in a file of its own, or pick it by one of its words with --bind '{}={} WORD FLAG'",
           commands[0]->where.line, bound.batch_setting(), commands[0]->script));
}

}  // namespace

void refuse_computed(const Entry& entry) {
  if (!is_computed(entry.value)) return;
  const bool has_other_cause = entry.cause_line != 0 && entry.cause_line != entry.where.line;
  throw InputError(entry.where, strf("{} is computed ({}){}, and a config is never executed",
                                     in_quotes(entry.key), in_quotes(trim(entry.value.text)),
                                     has_other_cause ? strf(" by line {}", entry.cause_line) : ""));
}

std::optional<int64_t> largest_choice(const Entry& entry) {
  std::optional<int64_t> largest;
  for (const std::string& choice : entry.choices) {
    if (!to_integer(choice)) return std::nullopt;
    largest = std::max(largest, to_integer(choice));
  }
  return largest;
}

std::optional<size_t> channel_axis(const std::vector<double>& size) {
  constexpr double kMostChannels = 4;  // Any more, and the three may be the sides of a volume.
  if (size.size() != 3) return std::nullopt;
  if (size[0] <= kMostChannels) return 0;
  return size[2] <= kMostChannels ? std::optional<size_t>(2) : std::nullopt;
}

bool is_switch(const Key& key) {
  const auto is_on = [](const auto& value) { return value.first == "true"; };
  return last_word(key.path).starts_with('-') && std::any_of(key.values.begin(), key.values.end(), is_on);
}

std::string translated(const Key& key, const Literal& value) {
  const std::string text = plain_text(value);
  for (const auto& [theirs, ours] : key.values) {
    if (fits_pattern(theirs, text)) return ours;
  }
  return text;
}

std::vector<double> numbers_in(const Entry& entry) {
  refuse_computed(entry);
  std::vector<double> numbers;
  collect_numbers(entry, entry.value, numbers);
  if (numbers.empty() || numbers.size() > limits::kGpus) {
    throw InputError(entry.where, strf("{} must hold from 1 to the limit of {} numbers", in_quotes(entry.key),
                                       limits::kGpus));
  }
  return numbers;
}

BoundConfig::BoundConfig(Config source, ConfigRule bindings, const std::map<std::string, std::string>& bound)
    : config(as_read_by(bindings, std::move(source))), rule(rule_for(config, std::move(bindings), bound)) {
  for (const auto& entry : bound) {
    // A child config can be given a new key, but a second batch would be one that nothing reads.
    const bool has_rival = entry.first.starts_with("batch") && !batch_candidates(config).empty();
    if (!has(entry.first) && (!config.inherits() || (has_rival && config.missing_bases().empty())))
      fail_missing(entry.first);
  }
  require_one_training_command(*this);
  for (const auto& [key, reason] : rule.refused) {
    for (const Entry* entry : search().matches(Key{.path = key, .is_exact = true})) {
      if (!is_neutral(entry->value, nullptr))
        throw InputError(entry->where, strf("{}: {}", in_quotes(entry->key), reason));
    }
  }
  for (const auto& [setting, binding] : rule.settings) note_fallback(setting, binding);
}

bool BoundConfig::suits_file(const Key& key) const {
  if (!is_command_key(key.path)) return !config.is_script() || config.has_named_config();
  return config.is_script() && has_text(key.path, " ") && !search().commands_for(key.path).empty();
}

void BoundConfig::note_fallback(const std::string& setting, const Binding& binding) {
  const auto key = std::find_if(binding.keys.begin(), binding.keys.end(),
                                [&](const Key& each) { return suits_file(each); });
  if (binding.fallback && binding.keys.empty())
    fallbacks_[setting] = {.value = plain_literal(*binding.fallback, 0, binding.fallback->size()),
                           .where = {config.document().path}};
  if (!binding.fallback || key == binding.keys.end()) return;
  const bool is_shell = is_command_key(key->path);
  const auto is_in_file = [](const Key& each) { return !is_command_key(each.path); };
  if (!config.missing_bases().empty() && std::ranges::any_of(binding.keys, is_in_file)) return;
  if (!is_shell && !rule.complete_with.empty() && search().matches(rule.complete_with).empty()) return;
  fallbacks_[setting] = {
      .key = usual_spelling(key->path),
      .value = plain_literal(*binding.fallback, 0, binding.fallback->size()),
      .where = is_shell ? search().commands_for(key->path)[0]->where : Location{config.document().path}};
}

Entries BoundConfig::computed_around(const std::string& setting) const {
  Entries found;
  const auto binding = rule.settings.find(setting);
  if (binding == rule.settings.end() || !rule.whole_paths) return found;
  for (const Key& key : binding->second.keys) {
    if (is_command_key(key.path) || !search().applies(key)) continue;
    for (const std::string& outer : KeyPattern::enclosing(key.path)) {
      for (const Entry* entry : search().matches(outer)) {
        const bool is_opaque =
            entry->value.kind == Literal::Kind::computed && config.entry_at(entry->key + ".0") == nullptr;
        if (is_opaque && !has_item(found, entry)) found.push_back(entry);
      }
    }
  }
  return found;
}

BoundConfig::Located BoundConfig::locate(const std::string& setting) const {
  Located located;
  const auto binding = rule.settings.find(setting);
  if (binding == rule.settings.end()) return located;
  const bool takes_all = setting == "schedule" || setting == "learning_rate";
  const auto is_null = [](const Entry* entry) { return entry->value.kind == Literal::Kind::null; };
  for (const Key& key : binding->second.keys) {
    const Entries found = search().matches(key);
    if (found.empty()) continue;
    if (takes_all) {
      std::remove_copy_if(found.begin(), found.end(), std::back_inserter(located.entries), is_null);
      continue;
    }
    // A null counts only if no other key says more.
    const bool says_something = !std::all_of(found.begin(), found.end(), is_null);
    if (says_something || located.entries.empty()) located = {found, &key};
    if (says_something) break;
  }
  return located;
}

const Entry* BoundConfig::fallback(const std::string& setting) const {
  const auto found = fallbacks_.find(setting);
  return found == fallbacks_.end() ? nullptr : &found->second;
}

const Key* BoundConfig::place_for(const std::string& setting) const {
  const auto binding = rule.settings.find(setting);
  if (binding == rule.settings.end()) return nullptr;
  for (const Key& key : binding->second.keys) {
    if (!suits_file(key) || !search().applies(key)) continue;
    if (!is_command_key(key.path)) {
      const bool is_known_whole = config.inherits() || config.merged() != nullptr ||
                                  (rule.whole_paths && config.settings().syntax == Syntax::yaml);
      const bool can_be_added = !config.is_script() || !rule.override_form.empty();
      if (is_known_whole && can_be_added && KeyPattern::is_plain(key.path)) return &key;
      continue;
    }
    // A flag is added at the end of its command, which is no place for an argument or a launcher's flag.
    const std::string flag = usual_spelling(key.path);
    const auto takes_it = [&](const KnownLauncher& launcher) {
      return !launcher.is_scheduler() && has_item(launcher.processes.on_each_machine, flag);
    };
    if (search().commands_for(key.path).size() == 1 && !flag.starts_with('$') &&
        std::ranges::none_of(spellings().launchers, takes_it))
      return &key;
  }
  return nullptr;
}

const Entry* BoundConfig::only_entry(const std::string& setting) const {
  const Entries found = entries(setting);
  if (found.empty()) return nullptr;
  for (size_t i = 1; i < found.size(); ++i) {
    // Several data sets may each have a pipeline.
    // An exported variable is an entry of each command after it.
    const bool is_one_variable =
        found[i]->role == Entry::Role::environment && found[i]->where.line == found[0]->where.line;
    const bool is_copy = (config.merged() != nullptr || is_one_variable) &&
                         plain_text(found[i]->value) == plain_text(found[0]->value);
    if (!is_copy) fail_repeated({found[0], found[i]});
  }
  return found[0];
}

const Entry* BoundConfig::find(const std::string& setting) const {
  const Entry* entry = only_entry(setting);
  if (entry != nullptr) refuse_computed(*entry);
  return entry;
}

const ShellCommand* BoundConfig::training_command() const {
  if (!config.is_script()) return nullptr;
  const Entries batches = entries(batch_setting());
  if (!batches.empty()) return config.command_reading(*batches[0]);
  const std::vector<const ShellCommand*> commands =
      rule.command.empty() ? std::vector<const ShellCommand*>() : search().commands_for(rule.command + " -");
  return commands.size() == 1 ? commands[0] : config.job_command();
}

std::optional<Stated<std::string>> BoundConfig::word(const std::string& setting) const {
  const auto [found, key] = locate(setting);
  const auto is_unknown = [&binding = key](const Entry* entry) {
    return is_computed(entry->value) && (!is_switch(*binding) || !entry->choices.empty());
  };
  if (found.empty() || found[0]->value.kind == Literal::Kind::null ||
      std::ranges::any_of(found, is_unknown)) {
    const Entry* usual = fallback(setting);
    return usual == nullptr ? std::nullopt
                            : std::optional(Stated<std::string>{usual->value.text, usual->where});
  }
  // What follows a switch is the next argument, not its value.
  if (is_switch(*key))
    return {{translated(*key, {.kind = Literal::Kind::scalar, .text = "true"}), found[0]->where}};
  for (const Entry* entry : found) {
    if (translated(*key, entry->value) != translated(*key, found[0]->value)) fail_repeated({found[0], entry});
  }
  return {{translated(*key, found[0]->value), found[0]->where}};
}

std::optional<Stated<std::vector<int64_t>>> BoundConfig::whole_numbers(const std::string& setting,
                                                                       int64_t least, int64_t most) const {
  const Entry* entry = only_entry(setting);
  if (const auto largest = entry == nullptr ? std::nullopt : largest_choice(*entry);
      largest >= least && largest <= most)
    return {{{*largest}, entry->where}};
  if (entry != nullptr && is_computed(entry->value) && setting.starts_with("batch")) return std::nullopt;
  // argparse scripts write -1 for "not set".
  if (entry == nullptr || is_computed(entry->value) || entry->value.kind == Literal::Kind::null ||
      (entry->value.text == "-1" && !setting.starts_with("batch") && setting != "gpu_list"))
    entry = fallback(setting);
  if (entry == nullptr) return std::nullopt;
  Stated<std::vector<int64_t>> result{{}, entry->where};
  const bool is_exponent_as_text = entry->command < 0 && config.settings().syntax == Syntax::yaml &&
                                   !config.is_composed() && !entry->value.quoted &&
                                   fits_pattern("[0-9]*e[0-9]*", entry->value.text);
  if (is_exponent_as_text && number_in(entry->value)) {
    throw InputError(entry->where, strf("PyYAML reads {} as text, and not as a number. Write it out",
                                        in_quotes(entry->value.text)));
  }
  for (const double number : numbers_in(*entry)) {
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
      throw InputError(entry->where,
                       strf("{} must hold whole numbers from {} to the limit of {}, not {}",
                            in_quotes(entry->key), least, format_count(most), format_number(number)));
    }
    result.value.push_back(static_cast<int64_t>(number));
  }
  return result;
}

std::optional<Stated<int64_t>> BoundConfig::whole_number(const std::string& setting, int64_t most) const {
  const auto numbers = whole_numbers(setting, setting.starts_with("batch") ? 1 : 0, most);
  if (!numbers || numbers->value[0] < 1) return std::nullopt;
  if (numbers->value.size() > 1) throw InputError(numbers->where, "expected one number here, without commas");
  return {{numbers->value[0], numbers->where}};
}

std::optional<Stated<Size>> BoundConfig::sides(const std::string& setting, bool is_volume) const {
  const auto numbers = whole_numbers(setting, 1, limits::kSide);
  if (!numbers) return std::nullopt;
  std::vector<int64_t> sides = numbers->value;
  if (const std::optional<size_t> axis = channel_axis({sides.begin(), sides.end()})) {
    sides.erase(sides.begin() + static_cast<ptrdiff_t>(*axis));
  } else if (sides.size() > 3) {
    throw InputError(numbers->where,
                     "expected one side, a height and a width (perhaps with the channels), or "
                     "the three sides of a volume");
  }
  if (setting.ends_with("_wh")) std::reverse(sides.begin(), sides.end());
  if (sides.size() == 1 && is_volume) sides.assign(3, sides.front());
  if (sides.size() == 3)
    return {{{.height = sides[1], .width = sides[2], .depth = sides[0]}, numbers->where}};
  return {{{sides.front(), sides.back()}, numbers->where}};
}

std::optional<Stated<Size>> BoundConfig::input(Size usual) const {
  std::optional<Stated<Size>> size = sides("input_size", usual.is_volume());
  if (const auto swapped = sides("input_size_wh", usual.is_volume())) size = swapped;
  if (!size) size = sides("input_side", usual.is_volume());
  if (const auto padded = sides("padded_size", usual.is_volume())) {
    Size& crop = size.emplace(size.value_or(*padded)).value;
    crop = {std::max(crop.height, padded->value.height), std::max(crop.width, padded->value.width),
            std::max(crop.depth, padded->value.depth)};
  }
  for (const auto& [setting, side] :
       {std::pair{"input_height", &Size::height}, std::pair{"input_width", &Size::width}}) {
    const auto number = whole_number(setting, limits::kSide);
    if (!number) continue;
    Stated<Size>& stated = size.emplace(size.value_or(Stated<Size>{usual, number->where}));
    stated.value.*side = number->value;
  }
  return size;
}

std::optional<Stated<std::vector<double>>> BoundConfig::scales() const {
  // MMEngine's configs may give each scale a dict of its own.
  const Entries found =
      config.merged() != nullptr ? entries("test_scales") : Entries{only_entry("test_scales")};
  const Entry* entry = found.empty() ? nullptr : found[0];
  if (entry == nullptr || entry->value.kind == Literal::Kind::null) return std::nullopt;
  std::vector<double> numbers;
  for (const Entry* each : found) {
    if (is_computed(each->value)) return std::nullopt;
    for (const double number : numbers_in(*each)) numbers.push_back(number);
  }
  const auto is_scale = [](double scale) { return scale > 0 && scale <= limits::kSide; };
  if (numbers.size() > limits::kScales || !std::all_of(numbers.begin(), numbers.end(), is_scale)) {
    throw InputError(entry->where, strf("test scales must be above 0, and within the limit of {} in number",
                                        limits::kScales));
  }
  return {{numbers, entry->where}};
}

}  // namespace plan
