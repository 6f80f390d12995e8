#include "config/syntax/document.hpp"

#include <charconv>
#include <filesystem>
#include <map>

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

bool is_computed(const Literal& literal) {
  return literal.kind == Literal::Kind::computed || std::ranges::any_of(literal.items, is_computed);
}

bool is_within(const std::string& key, const std::string& outer) {
  return key.starts_with(outer) && (key.size() == outer.size() || key[outer.size()] == '.');
}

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

std::string prefixed_integer(const std::string& text) {
  const std::string digits = replace_all(lower(text), "_", "");
  const int base = digits.starts_with("0x")   ? 16
                   : digits.starts_with("0o") ? 8
                   : digits.starts_with("0b") ? 2
                                              : 0;
  if (base == 0) return "";
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data() + 2, digits.data() + digits.size(), number, base);
  return error == std::errc() && end == digits.data() + digits.size() ? std::to_string(number) : "";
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

Literal literal_in(const Document& document, size_t begin, size_t end) {
  Literal plain = plain_literal(document.text.content, begin, end);
  const std::string& text = plain.text;
  if (text.empty() || !has_text("([", text.substr(0, 1)) ||
      text.find_first_not_of("[]()0123456789.,- ") != std::string::npos)
    return plain;
  try {
    Literal list = bracketed_literal({.text = {text}, .syntax = Syntax::json}, 0);
    if (list.end == text.size()) return bracketed_literal(document, plain.begin);
  } catch (const InputError&) {  // Its brackets do not match, so it is text.
  }
  return plain;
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
    Literal value = literal_in(document, offset + sign + 1, offset + end);
    const std::string text = value.text;
    if (is_quoted(text)) value = plain_literal(source, value.begin + 1, value.end - 1);
    if (has_text(text, "%(") || has_text(text, "${")) value.kind = Literal::Kind::computed;
    Strings path = sections;
    // To Python's readers, a no-break space is a space.
    path.emplace_back(trim(replace_all(std::string(line.substr(0, sign)), kNoBreakSpace, " ")));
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
