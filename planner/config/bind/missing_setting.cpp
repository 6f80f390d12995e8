// What to say of a setting that a config has to have, and has not.
#include "config/bind/bound_config.hpp"

#include "config/bind/rule_choice.hpp"

namespace plan {
namespace {

// Among the same key of several commands, by a word that only the first has.
std::string how_to_pick(const Config& config, const Entries& candidates, const std::string& setting) {
  const ShellCommand* first = config.command_of(*candidates[0]);
  for (const std::string& word : first == nullptr ? Strings() : first->words) {
    const auto has_it = [&](const Entry* other) {
      return other->command >= 0 && has_item(config.command_of(*other)->words, word);
    };
    if (word.empty() || word.find_first_of(" ,|*$") != std::string::npos ||
        std::ranges::count_if(candidates, has_it) > 1)
      continue;
    const std::string key = strf("{}={} {} {}", setting, first->script, word, candidates[0]->key);
    return strf("Pick one command by a word of its own, as in --bind {}",
                shell_word(replace_all(key, "= ", "=")));
  }
  return "Keep only the one that counts";
}

[[noreturn]] void fail_among(const Config& config, const Entries& candidates, const std::string& setting) {
  constexpr size_t kMostShown = 8;
  Strings places;
  for (size_t i = 0; i < std::min(candidates.size(), kMostShown); ++i)
    places.push_back(
        strf("{} on line {}", in_quotes(config.key_of(*candidates[i])), candidates[i]->where.line));
  const auto has_same_key = [&](const Entry* entry) {
    return config.key_of(*entry) == config.key_of(*candidates[0]);
  };
  const bool is_one_key =
      candidates.size() > 1 && std::all_of(candidates.begin(), candidates.end(), has_same_key);
  throw InputError(
      candidates[0]->where,
      strf("plan does not guess which batch training uses. The file has {}. {}", join(places, ", "),
           is_one_key ? how_to_pick(config, candidates, setting)
                      : strf("Name it, as in --bind {}; {}",
                             shell_word(strf("{}={}", setting, config.key_of(*candidates[0]))),
                             setting == "batch" ? "for each GPU's batch, bind batch_per_gpu"
                                                : "if the trainer divides it among the GPUs, bind batch")));
}

}  // namespace

void BoundConfig::fail_missing(const std::string& setting) const {
  const auto binding = rule.settings.find(setting);
  const Location where{config.document().path, 1};
  const Entries candidates = setting.starts_with("batch") ? batch_candidates(config) : Entries();
  if (binding == rule.settings.end() || binding->second.keys.empty()) {
    if (!candidates.empty()) fail_among(config, candidates, setting);
    throw InputError(where, strf("cannot find the {} here. Say where it is, with --bind {}=KEY",
                                 replace_all(setting, "_", " "), setting));
  }
  // The file may be meant for another setting, whose key is what is misspelt.
  for (const auto& [other, others_binding] : rule.settings) {
    for (const Key& known : others_binding.keys) {
      for (const Entry& entry : config.entries()) {
        if (entry.key == known.path || lower(entry.key) != lower(known.path)) continue;
        throw InputError(entry.where, strf("{} must be written {} (letter case matters)",
                                           in_quotes(entry.key), in_quotes(known.path)));
      }
    }
  }
  const std::string& key = binding->second.keys[0].path;
  if (config.document().syntax == Syntax::shell && has_text(key, " ") && search().commands_for(key).empty()) {
    const std::string example = candidates.empty() ? "SCRIPT FLAG" : config.key_of(*candidates[0]);
    throw InputError(
        where, strf("no command here runs {}. If another takes the same flags, name it with --bind {}",
                    in_quotes(key.substr(0, key.rfind(' '))), shell_word(strf("{}={}", setting, example))));
  }
  for (const Entry* entry : computed_around(setting)) refuse_computed(*entry);
  if (config.is_script() && !config.missing_bases().empty()) {
    throw InputError(where, strf("cannot find {}, which this script names and which would have {}. Run plan "
                                 "in the folder that the script is started from",
                                 in_quotes(config.missing_bases()[0]),
                                 in_quotes(last_word(binding->second.keys.back().path))));
  }
  Strings keys;
  for (const Entry& entry : config.entries()) keys.push_back(entry.key);
  const std::string near = nearest_name(last_word(key), keys);
  throw InputError(
      where, strf("cannot find {}{}. Correct the file, or name the key with --bind {}=KEY",
                  in_quotes(last_word(key)),
                  near.empty() ? "" : strf("; it has {} (letter case matters)", in_quotes(near)), setting));
}

}  // namespace plan
