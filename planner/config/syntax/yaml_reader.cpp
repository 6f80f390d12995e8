#include <set>

#include "base/yaml.hpp"
#include "config/syntax/document.hpp"

namespace plan {
namespace {

// PyYAML, which most trainers load with, reads an unquoted scalar as YAML 1.1 does.
std::string yaml_meaning(const std::string& text) {
  const std::string small = lower(text);
  std::string upper = text;
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (const std::optional<bool> truth = to_boolean(text)) {
    const bool is_word = text == small || text == upper || text == capitalized(small);
    return !is_word || small == "true" || small == "false" ? "" : *truth ? "true" : "false";
  }
  const std::string digits = replace_all(text, "_", "");
  if (digits.size() > 1 && digits[0] == '0' && !digits.starts_with("0o"))
    return prefixed_integer(is_digit(digits[1]) ? "0o" + digits : digits);
  // 1:30 is 90.
  constexpr int64_t kBase = 60;
  const Strings places = split(digits, ':');
  if (places.size() < 2 || places.size() > 4 || digits.find_first_not_of("0123456789:") != std::string::npos)
    return "";
  int64_t number = 0;
  for (const std::string& place : places) {
    const int64_t value = to_integer(place).value_or(-1);
    if (value < 0 || value >= (&place == &places.front() ? limits::kBatch : kBase)) return "";
    number = number * kBase + value;
  }
  return std::to_string(number);
}

// yaml-cpp gives where a value starts. It ends after its own text, unless that was folded or escaped.
Literal yaml_literal(const Document& document, const Yaml& node) {
  const std::string& source = document.text.content;
  const size_t begin = std::min(node.offset, source.size());
  Literal literal{Literal::Kind::computed, begin, begin, node.text};
  // It can be read but not edited, so its place does not matter.
  if (node.shared && node.kind == Yaml::Kind::scalar) {
    literal.kind = has_text(node.text, "${") ? Literal::Kind::computed : Literal::Kind::scalar;
    if (node.is_plain) literal.meaning = yaml_meaning(node.text);
    return literal;
  }
  if (node.kind == Yaml::Kind::map) return {Literal::Kind::map, begin, begin};
  if (node.kind == Yaml::Kind::null) {
    for (const std::string_view word : {"null", "Null", "NULL", "~"}) {
      if (source.compare(begin, word.size(), word) == 0 && node.where.line == node.key_line) {
        return {Literal::Kind::null, begin, begin + word.size(), std::string(word)};
      }
    }
    return {Literal::Kind::null, begin, begin};
  }
  if (node.kind == Yaml::Kind::list) {
    literal = {.kind = Literal::Kind::list,
               .begin = begin,
               .end = begin,
               .style = source[begin] == '[' ? Literal::Style::bracketed : Literal::Style::dashed};
    for (const Yaml& item : node.items) literal.items.push_back(yaml_literal(document, item));
    if (!literal.items.empty()) literal.end = std::max(begin, literal.items.back().end);
    if (literal.style == Literal::Style::bracketed)
      literal.end = std::min(source.find(']', literal.end), source.size() - 1) + 1;
    literal.text = source.substr(begin, literal.end - begin);
    return literal;
  }
  const bool quoted = source[begin] == '"' || source[begin] == '\'';
  const size_t start = begin + (quoted ? 1 : 0);
  if (source.compare(start, node.text.size(), node.text) != 0 || has_text(node.text, "${")) return literal;
  literal = literal_in(document, start,
                       start + node.text.size());  // yacs writes tuples, which YAML takes for text.
  literal.quoted = quoted && (literal.kind != Literal::Kind::list || literal.style == Literal::Style::bare);
  if (!quoted) literal.meaning = yaml_meaning(node.text);
  return literal;
}

bool is_shared(const Yaml& node) {
  return node.shared ||
         (node.kind == Yaml::Kind::list && std::any_of(node.items.begin(), node.items.end(), is_shared));
}

// A map's own keys come before those that `<<` merges into it, and the first map merged before the next.
void collect_yaml_items(const Yaml& node, std::set<std::string>& names, std::vector<const Yaml*>& items) {
  const size_t first = items.size();
  for (const Yaml& item : node.items) {
    if (item.key != "<<" && !names.contains(item.key)) items.push_back(&item);
  }
  for (size_t i = first; i < items.size(); ++i) names.insert(items[i]->key);
  for (const Yaml& item : node.items) {
    if (item.key != "<<") continue;
    if (item.kind == Yaml::Kind::map) collect_yaml_items(item, names, items);
    for (size_t i = 0; item.kind == Yaml::Kind::list && i < item.items.size(); ++i)
      collect_yaml_items(item.items[i], names, items);
  }
}

void add_yaml_entries(Document& document, const Yaml& node, const std::string& prefix) {
  const auto add = [&](const std::string& name, const Yaml& item, const Location& where) {
    add_entry(document, {.key = prefix + name,
                         .value = yaml_literal(document, item),
                         .where = where,
                         .is_shared = is_shared(item)});
    add_yaml_entries(document, item, strf("{}{}.", prefix, name));
  };
  if (node.kind == Yaml::Kind::map) {
    std::set<std::string> names;
    std::vector<const Yaml*> items;
    collect_yaml_items(node, names, items);
    for (const Yaml* item : items) add(item->key, *item, item->key_location());
    return;
  }
  for (size_t i = 0; i < node.items.size(); ++i) {
    if (node.items[i].kind == Yaml::Kind::map) add(std::to_string(i), node.items[i], node.items[i].where);
  }
}

}  // namespace

void read_yaml(Document& document) {
  add_yaml_entries(document, parse_yaml(document.text.content, document.path), "");
}

}  // namespace plan
