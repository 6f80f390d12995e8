#include "config/bind/loader_choice.hpp"

#include "config/bind/kinds.hpp"

namespace plan {
namespace {

std::string loader_of(const Key& key) { return key.path.substr(0, key.path.find('.')); }

bool is_in_loader_for(Stage stage, const Key& key) {
  return key.only_if.empty() && key.unless.empty() && stage_of(loader_of(key)) == stage;
}

}  // namespace

std::optional<ConfigRule> rule_for_own_loader(const BoundConfig& config, Mode mode) {
  const Stage own = mode == Mode::train ? Stage::validation : Stage::testing;
  const Stage other = mode == Mode::train ? Stage::testing : Stage::validation;
  const auto has_own_loader = [&](const Key& key) {
    return is_in_loader_for(own, key) && !config.search().matches(loader_of(key) + ".**").empty();
  };
  std::optional<ConfigRule> rule;
  for (const char* setting : {"test_size_wh", "test_bound_wh", "test_batch"}) {
    const auto binding = config.rule.settings.find(setting);
    if (binding == config.rule.settings.end() || std::ranges::none_of(binding->second.keys, has_own_loader))
      continue;
    for (const Key& key : binding->second.keys) {
      if (!is_in_loader_for(other, key)) continue;
      if (!rule) rule = config.rule;
      rule->ignored.push_back(key);
      std::erase_if(rule->settings.at(setting).keys, [&](const Key& each) { return each.path == key.path; });
    }
  }
  return rule;
}

}  // namespace plan
