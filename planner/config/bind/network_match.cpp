#include "config/bind/network_match.hpp"

#include <filesystem>
#include <set>

#include "config/bind/key_pattern.hpp"
#include "config/bind/kinds.hpp"
#include "os/cache.hpp"

namespace plan {
namespace {

using Difference = std::optional<Stated<std::string>>;

Difference says(const Entry& entry) {
  const std::string key =
      entry.key.starts_with('$') ? "the script's argument " + entry.key.substr(1) : in_quotes(entry.key);
  return {{strf("{} is {}", key, in_quotes(plain_text(entry.value))), entry.where}};
}

Difference name_difference(const BoundConfig& config, const Strings& expected) {
  const std::optional<Stated<std::string>> name = network_name(config);
  if (!name || fits_any(expected, name->value)) return std::nullopt;
  if (config.has(kNetworkSetting)) return says(*config.entries(kNetworkSetting)[0]);
  const Entry* usual = config.fallback(kNetworkSetting);
  return {{usual != nullptr ? strf("without {} the trainer takes {}", usual->key, in_quotes(name->value))
                            : strf("the file's name selects the model {}", in_quotes(name->value)),
           name->where}};
}

// Another trainer may have the same keys, and differ only in these ways.
Difference look_alike_difference(const BoundConfig& config) {
  const KeySearch search = config.search();
  for (const std::string& key : config.rule.network.needs) {
    const bool has_command = config.config.is_script() && !search.commands_for(key).empty();
    if (!has_command || !search.matches(key).empty()) continue;
    const std::string name = last_word(key);
    return {{strf("its command has no {}",
                  name.starts_with('$') ? "argument " + name.substr(1) : in_quotes(name)),
             search.commands_for(key)[0]->where}};
  }
  for (const Strings& keys : config.rule.network.same) {
    Entries stated;
    for (const std::string& key : keys) std::ranges::copy(search.matches(key), std::back_inserter(stated));
    std::erase_if(stated, [](const Entry* entry) { return is_computed(entry->value); });
    for (const Entry* entry : stated) {
      if (plain_text(entry->value) != plain_text(stated[0]->value))
        return {{strf("{}, but {}", says(*stated[0]).value().value, says(*entry).value().value),
                 stated[0]->where}};
    }
  }
  return std::nullopt;
}

// Where the name says nothing, an output of another stride still gives the network away.
Difference stride_difference(const BoundConfig& config, const Trainer& trainer) {
  try {
    const auto input = config.input(trainer.training.input);
    const auto output = config.output();
    if (!input || !output || input->value != trainer.training.input ||
        output->value == trainer.sizes.output_for(input->value))
      return std::nullopt;
    return {{strf("it makes an output of {} from an input of {}, rather than {}", format_size(output->value),
                  format_size(input->value), format_size(trainer.sizes.output_for(input->value))),
             output->where}};
  } catch (const InputError&) {  // Whoever needs these sizes reports this.
    return std::nullopt;
  }
}

}  // namespace

std::optional<Stated<std::string>> network_name(const BoundConfig& config) {
  const Entries named = config.entries(kNetworkSetting);
  if (!named.empty() && named[0]->value.kind == Literal::Kind::computed) return std::nullopt;
  if (auto name = config.word(kNetworkSetting)) return name;
  const std::string& path = config.config.settings().path;
  const std::string stem = std::filesystem::path(path).stem();
  if (!config.rule.name_selects_model || !fits_any(config.rule.network.file_names, stem)) return std::nullopt;
  return {{stem, {path}}};
}

Entries network_entries(const BoundConfig& config) {
  const KeySearch search = config.search();
  std::set<const Entry*> covered;
  const auto cover = [&](const Entries& entries) { covered.insert(entries.begin(), entries.end()); };
  for (const std::vector<Key>* keys : {&config.rule.ignored, &config.rule.unmodelled}) {
    for (const Key& key : *keys) cover(search.matches(key));
  }
  Entries entries;
  for (const std::string& key : config.rule.network.keys) {
    for (const Entry* entry : search.matches(key)) {
      const Literal& value = entry->value;
      const bool holds_entries =
          value.kind == Literal::Kind::map || config.config.entry_at(entry->key + ".0") != nullptr;
      if (!holds_entries && value.kind != Literal::Kind::null && !covered.contains(entry))
        entries.push_back(entry);
    }
  }
  return entries;
}

std::string network_digest(const BoundConfig& config) {
  const KeySearch search = config.search();
  std::map<std::string, std::string> values;
  for (const std::string& key : config.rule.network.keys) {
    for (const Entry* entry : search.matches(key)) {
      const bool holds_entries =
          entry->value.kind == Literal::Kind::map || config.config.entry_at(entry->key + ".0") != nullptr;
      if (!holds_entries) values[entry->key] = plain_text(entry->value);
    }
  }
  for (const Key& key : config.rule.ignored) {
    for (const Entry* entry : search.matches(key)) values.erase(entry->key);
  }
  std::string text;
  for (const auto& [key, value] : values) text += strf("{}={}\n", key, value);
  return digest_of(text);
}

Difference network_difference(const BoundConfig& config, const Model& model) {
  const ConfigRule& rule = config.rule;
  if (rule.expects.empty()) return std::nullopt;
  std::set<const Entry*> known;
  // A type says more to the reader than a number that follows from it.
  std::vector<std::pair<std::string, Strings>> expects(rule.expects.begin(), rule.expects.end());
  std::stable_partition(expects.begin(), expects.end(), [](const auto& entry) {
    return entry.first == kNetworkSetting ||
           (KeyPattern::is_plain(entry.first) && has_item(spellings().attributes, spelt_name(entry.first)));
  });
  for (const auto& [key, expected] : expects) {
    if (key == kNetworkSetting) {
      if (Difference difference = name_difference(config, expected)) return difference;
      continue;
    }
    for (const Entry* entry : config.search().matches(key)) {
      known.insert(entry);
      const Literal::Kind kind = entry->value.kind;
      if (kind != Literal::Kind::computed && kind != Literal::Kind::null &&
          !fits_any(expected, plain_text(entry->value)))
        return says(*entry);
    }
  }
  if (Difference difference = look_alike_difference(config)) return difference;
  for (const auto& [setting, binding] : rule.settings) {
    if (has_item(rule.parameters, setting) && !model.parameters.contains(setting)) continue;
    for (const Entry* entry : config.entries(setting)) known.insert(entry);
    for (const std::string& key : binding.also) {
      for (const Entry* entry : config.search().matches(key)) known.insert(entry);
    }
  }
  for (const Entry* entry : network_entries(config)) {
    if (!known.contains(entry) && entry->value.kind != Literal::Kind::computed) return says(*entry);
  }
  return rule.name_selects_model && !network_name(config) ? stride_difference(config, model.trainer)
                                                          : std::nullopt;
}

Difference network_difference(const BoundConfig& config, const BoundConfig& other) {
  for (const Entry* entry : network_entries(config)) {
    const Entry* counterpart = other.config.entry_at(entry->key);
    if (counterpart == nullptr || plain_text(counterpart->value) != plain_text(entry->value))
      return says(*entry);
  }
  for (const Entry* entry : network_entries(other)) {
    const Entry* counterpart = config.config.entry_at(entry->key);
    if (counterpart == nullptr || counterpart->value.kind == Literal::Kind::null)
      return {{strf("it has no {}", in_quotes(entry->key)), {config.config.document().path}}};
  }
  return std::nullopt;
}

}  // namespace plan
