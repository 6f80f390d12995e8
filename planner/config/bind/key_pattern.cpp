#include "config/bind/key_pattern.hpp"

namespace plan {
namespace {

bool holds_condition(const std::string& map, const std::string& condition, const KeyPattern::Lookup& lookup) {
  const size_t sign = std::min(condition.find('='), condition.size());
  const std::string choices = condition.substr(std::min(sign + 1, condition.size()));
  const Entry* entry = lookup(strf("{}.{}", map, condition.substr(0, sign)));
  const bool is_absent = entry == nullptr || entry->value.kind == Literal::Kind::null;
  return is_absent ? choices.empty() : is_one_of(choices, entry->value.text);
}

}  // namespace

bool is_one_of(const std::string& choices, const std::string& text) {
  const Strings all = split(choices, '|');
  return std::any_of(all.begin(), all.end(), [&](const std::string& choice) {
    return has_text(choice, "*") ? fits_pattern(choice, text) : choice == text;
  });
}

Strings KeyPattern::enclosing(const std::string& text) {
  Strings patterns;
  std::string path;
  Strings parts = split(text, '.');
  parts.pop_back();
  for (const std::string& part : parts) {
    if (part != "**") patterns.push_back(path + part.substr(0, part.find('[')));
    path += part + ".";
  }
  return patterns;
}

KeyPattern::KeyPattern(const std::string& text) {
  for (const std::string& part : split(text, '.')) {
    const size_t bracket = part.ends_with(']') ? part.find('[') : std::string::npos;
    parts_.push_back({.choices = part.substr(0, bracket)});
    if (bracket != std::string::npos)
      parts_.back().conditions = split(part.substr(bracket + 1, part.size() - bracket - 2), ',');
  }
}

bool KeyPattern::fits(const std::string& key, const Lookup& lookup) const {
  if (parts_.back().choices != "**" && !is_one_of(parts_.back().choices, last_name(key))) return false;
  // reached[i]: the first i parts of the pattern can account for the names so far.
  std::vector<bool> reached(parts_.size() + 1);
  const auto pass_empty_runs = [&] {
    for (size_t i = 0; i < parts_.size(); ++i)
      reached[i + 1] = reached[i + 1] || (reached[i] && parts_[i].choices == "**");
  };
  reached[0] = true;
  pass_empty_runs();
  std::string path;
  for (const std::string& name : split(key, '.')) {
    path += path.empty() ? name : "." + name;
    std::vector<bool> next(reached.size());
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Part& part = parts_[i];
      const auto holds = [&](const std::string& condition) {
        return holds_condition(path, condition, lookup);
      };
      if (!reached[i]) continue;
      if (part.choices == "**") {
        next[i] = true;
      } else if (is_one_of(part.choices, name) &&
                 std::all_of(part.conditions.begin(), part.conditions.end(), holds)) {
        next[i + 1] = true;
      }
    }
    if (!has_item(next, true)) return false;
    reached = std::move(next);
    pass_empty_runs();
  }
  return reached.back();
}

}  // namespace plan
