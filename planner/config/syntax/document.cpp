#include "config/syntax/document.hpp"

#include <filesystem>
#include <map>
#include <set>

#include "base/yaml.hpp"

namespace plan {
namespace {

Syntax guess_syntax(const std::string& path, const std::string& text) {
  if (const std::optional<Syntax> named = syntax_named_by(path)) return *named;
  if (text.starts_with("#!"))
    return has_text(text.substr(0, text.find('\n')), "python") ? Syntax::python : Syntax::shell;
  for (const std::string& raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (line[0] == '{' || line.starts_with("//") || line.starts_with("/*")) return Syntax::json;
    if (line[0] == '[' || has_text(line, " = ")) return Syntax::ini;
    return line.ends_with(':') || has_text(line, ": ") || line == "---" ? Syntax::yaml : Syntax::shell;
  }
  return Syntax::yaml;
}

bool is_quoted(const std::string& text) {
  return text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.find(text[0], 1) == text.size() - 1;
}

// yaml-cpp gives where a value starts. It ends after its own text, unless that was folded or escaped.
Literal yaml_literal(const Document& document, const Yaml& node) {
  const std::string& source = document.text.content;
  const size_t begin = std::min(node.offset, source.size());
  Literal literal{Literal::Kind::computed, begin, begin, node.text};
  // It can be read but not edited, so its place does not matter.
  if (node.shared && node.kind == Yaml::Kind::scalar) {
    literal.kind = has_text(node.text, "${") ? Literal::Kind::computed : Literal::Kind::scalar;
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
  // yacs writes tuples, which YAML takes for text.
  if (node.text.starts_with('(') && node.text.ends_with(')') &&
      node.text.find_first_not_of("()0123456789.,- ") == std::string::npos) {
    return bracketed_literal(document, start);
  }
  literal = plain_literal(source, start, start + node.text.size());
  literal.quoted = quoted;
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

std::optional<Syntax> syntax_named_by(const std::string& path) {
  static const std::map<std::string, Syntax> by_extension = {
      {".json", Syntax::json},  {".yaml", Syntax::yaml},   {".yml", Syntax::yaml},
      {".py", Syntax::python},  {".sh", Syntax::shell},    {".bash", Syntax::shell},
      {".ini", Syntax::ini},    {".slurm", Syntax::shell}, {".sbatch", Syntax::shell},
      {".jsonc", Syntax::json}, {".json5", Syntax::json},  {".toml", Syntax::toml}};
  const auto known = by_extension.find(lower(std::filesystem::path(path).extension().string()));
  return known == by_extension.end() ? std::nullopt : std::optional(known->second);
}

std::string last_name(const std::string& path) { return path.substr(path.rfind('.') + 1); }

bool passes_on(const std::string& key, const Literal& value) {
  return value.kind == Literal::Kind::computed &&
         lower(last_name(path_in(value.text))) == lower(last_name(key));
}

LineIndex::LineIndex(const Document& document) : path_(document.path) {
  const std::string& text = document.text.content;
  for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
    line_ends_.push_back(at);
}

Location LineIndex::at(size_t offset) const {
  return {path_, 1 + static_cast<int>(std::lower_bound(line_ends_.begin(), line_ends_.end(), offset) -
                                      line_ends_.begin())};
}

void add_entry(Document& document, Entry entry) {
  if (document.entries.size() >= limits::kListLength || entry.key.size() > limits::kNameLength) {
    throw InputError(entry.where, strf("the config is past the limit of {} keys, or of {} characters in one",
                                       format_count(limits::kListLength), format_count(limits::kNameLength)));
  }
  document.entries.push_back(std::move(entry));
}

Literal plain_literal(const std::string& source, size_t begin, size_t end) {
  const auto scalar = [&](size_t from, size_t to) {
    const std::string_view text = trim(std::string_view(source).substr(from, to - from));
    const size_t start = text.data() - source.data();
    return Literal{Literal::Kind::scalar, start, start + text.size(), std::string(text)};
  };
  Literal whole = scalar(begin, end);
  const auto commas = std::count(whole.text.begin(), whole.text.end(), ',');
  if (commas == 0 || commas > limits::kListLength) return whole;
  whole.kind = Literal::Kind::list;
  whole.style = Literal::Style::bare;
  for (size_t at = whole.begin; at < whole.end;) {
    const size_t comma = std::min(source.find(',', at), whole.end);
    Literal item = scalar(at, comma);
    if (is_quoted(item.text)) {
      item = {item.kind, item.begin + 1, item.end - 1, item.text.substr(1, item.text.size() - 2)};
      item.quoted = true;
    }
    whole.items.push_back(std::move(item));
    at = comma + 1;
  }
  return whole;
}

void read_yaml(Document& document) {
  const Yaml root = parse_yaml(document.text.content, document.path);
  add_yaml_entries(document, root, "");
}

// INI, with ConfigObj's nested [[sections]] and comma lists.
void read_ini(Document& document) {
  const std::string& source = document.text.content;
  Strings sections;
  int number = 0;
  for (size_t start = 0; start < source.size();) {
    const size_t line_end = std::min(source.find('\n', start), source.size());
    const std::string_view line = trim(std::string_view(source).substr(start, line_end - start));
    const size_t offset = line.data() - source.data();
    start = line_end + 1;
    ++number;
    if (line.starts_with('[')) {
      const size_t depth = std::min(line.find_first_not_of('['), line.size());
      if (!has_text(line, "]") || depth > limits::kNesting)
        throw InputError({document.path, number}, "this section's name is not closed with ']'");
      sections.resize(depth - 1);
      sections.emplace_back(trim(line.substr(depth, line.find(']') - depth)));
      continue;
    }
    const size_t sign = line.find_first_of("=:");
    if (line.empty() || line[0] == '#' || line[0] == ';' || sign == std::string::npos) continue;
    const size_t end = std::min({line.find('#', sign), line.find(" ;", sign), line.size()});
    Literal value = plain_literal(source, offset + sign + 1, offset + end);
    const std::string text = value.text;
    if (is_quoted(text)) {
      value = plain_literal(source, value.begin + 1, value.end - 1);
    } else if (text.starts_with('[') && text.ends_with(']') &&
               text.find_first_not_of("[]0123456789.,- ") == std::string::npos) {
      value = bracketed_literal(document, value.begin);
    }
    if (has_text(text, "%(") || has_text(text, "${")) value.kind = Literal::Kind::computed;
    Strings path = sections;
    path.emplace_back(trim(line.substr(0, sign)));
    add_entry(document, {join(path, "."), std::move(value), {document.path, number}});
  }
}

Document parse_document(const std::string& path, Text text, std::optional<Syntax> syntax) {
  Document document{path, std::move(text)};
  const std::string& content = document.text.content;
  if (has_text(content, "\r") && !has_text(content, "\n")) {
    throw InputError({path, 1},
                     "the lines end in a bare carriage return; save the file with LF or CRLF line ends");
  }
  document.syntax = syntax.value_or(guess_syntax(path, content));
  switch (document.syntax) {
    case Syntax::json: read_json(document); break;
    case Syntax::yaml: read_yaml(document); break;
    case Syntax::python: read_python(document); break;
    case Syntax::shell: read_shell(document); break;
    case Syntax::ini: read_ini(document); break;
    case Syntax::toml: read_toml(document); break;
  }
  return document;
}

}  // namespace plan
