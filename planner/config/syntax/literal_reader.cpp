#include "config/syntax/literal_reader.hpp"

namespace plan {
namespace {

using Kind = Literal::Kind;

// As entries hold it: the items of a map are entries of their own.
Literal without_map_items(const Literal& literal) {
  Literal copy{.kind = literal.kind,
               .begin = literal.begin,
               .end = literal.end,
               .text = literal.text,
               .style = literal.style,
               .quoted = literal.quoted,
               .meaning = literal.meaning};
  for (size_t i = 0; literal.kind == Kind::list && i < literal.items.size(); ++i)
    copy.items.push_back(without_map_items(literal.items[i]));
  return copy;
}

std::string joined(const std::string& path, const std::string& key) {
  return path.empty() || key.empty() ? path + key : strf("{}.{}", path, key);
}

}  // namespace

bool is_constructor(const std::string& callee) {
  const std::string name = last_name(callee);
  return has_item(Strings{"dict", "edict", "adict", "easydict", "attrdict"}, name) ||
         (!name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0);
}

LiteralReader::LiteralReader(const Document& document, Document* sink)
    : source_(document.text.content), syntax_(document.syntax), path_(document.path), sink_(sink) {
  if (sink != nullptr) lines_.emplace(document);
}

Literal LiteralReader::value_at(size_t offset) {
  at_ = offset;
  return bare_value("", 1);
}

bool LiteralReader::accept(char c) {
  if (peek() != c) return false;
  ++at_;
  return true;
}

void LiteralReader::fail(const std::string& message) const {
  throw InputError({path_, line_at(source_, at_)}, message);
}

void LiteralReader::too_deep() const {
  fail(strf("nesting is past the limit of {} levels", limits::kNesting));
}

void LiteralReader::skip_space(bool across_lines) {
  const bool json = syntax_ == Syntax::json;
  while (at_ < source_.size()) {
    if (peek() == '#' || (json && ahead("//"))) {
      at_ = std::min(source_.find('\n', at_), source_.size());
    } else if (json && ahead("/*")) {
      at_ = std::min(source_.find("*/", at_ + 2), source_.size() - 2) + 2;
    } else if (ahead("\\\n") || ahead("\\\r\n")) {
      at_ = source_.find('\n', at_) + 1;
    } else if (peek() == ' ' || peek() == '\t' || peek() == '\r' || peek() == '\f' ||
               (across_lines && peek() == '\n')) {
      ++at_;
    } else {
      return;
    }
  }
}

std::string LiteralReader::name() {
  const size_t start = at_;
  while (is_name_character(peek())) ++at_;
  return source_.substr(start, at_ - start);
}

Literal LiteralReader::string() {
  const size_t opening = at_;
  const std::string quote(ahead(std::string(3, peek())) ? 3 : 1, peek());

  const size_t begin = at_ += quote.size();
  while (!ahead(quote)) {
    if (at_ >= source_.size() || (peek() == '\n' && quote.size() == 1)) {
      at_ = opening;
      fail("a quote on this line is not closed");
    }
    const size_t length = peek() != '\\' ? 1 : ahead("\\\r\n") ? 3 : 2;
    at_ = std::min(at_ + length, source_.size());
  }
  Literal literal = plain_literal(source_, begin, at_);
  literal.quoted = true;
  at_ += quote.size();
  return literal;
}

void LiteralReader::note_keyword(const std::string& path, const std::string& keyword, size_t offset,
                                 char sign) {
  constexpr size_t kLongestShown = 200;
  const std::string_view rest = std::string_view(source_).substr(at_, kLongestShown);
  const size_t at = rest.find_first_not_of(' ');
  if (sink_ == nullptr || at == std::string::npos || rest[at] != sign || rest.substr(at, 2) == "==" ||
      !std::all_of(keyword.begin(), keyword.end(), is_name_character))
    return;
  const std::string_view text = rest.substr(at + 1);
  Literal given{Kind::computed, at_, at_, std::string(trim(text.substr(0, text.find_first_of(",)}\n"))))};
  if (!passes_on(keyword, given)) record(joined(path, keyword), offset, [&] { return given; });
}

size_t LiteralReader::skip_expression(std::string_view stops, const std::string& path) {
  size_t end = at_;
  const size_t start = at_;
  for (int depth = 0;; end = at_) {
    skip_space(depth > 0 || !has_text(stops, "\n"));
    const std::string_view c = std::string_view(source_).substr(at_, 1);
    if (c.empty() && depth > 0) {
      at_ = start;
      fail("a bracket opened here is not closed");
    }
    if (c.empty() || (depth == 0 && (has_text(stops, c) || has_text(")]}", c)))) return end;
    depth += has_text("([{", c) ? 1 : has_text(")]}", c) ? -1 : 0;
    const size_t offset = at_;
    if (at_quote() || is_name_character(peek())) {
      const char sign = at_quote() ? ':' : '=';
      const std::string keyword = at_quote() ? string().text : name();
      if (depth > 0 && !keyword.empty()) note_keyword(path, keyword, offset, sign);
    } else {
      ++at_;
    }
  }
}

Literal LiteralReader::record(const std::string& key, size_t offset, const std::function<Literal()>& read) {
  if (sink_ == nullptr || !lines_) return read();
  std::vector<Entry>& entries = sink_->entries;
  const size_t index = entries.size();
  add_entry(*sink_, {.key = key, .where = lines_->at(offset)});
  Literal literal = read();
  // What stands inside a computed value, such as a dict passed through a function, is computed too.
  for (size_t i = index + 1; i < entries.size() && literal.kind == Kind::computed; ++i)
    entries[i].value.kind = Kind::computed;
  entries[index].value = without_map_items(literal);
  return literal;
}

void LiteralReader::items(char closer, const std::function<void()>& read_item) {
  for (skip_space(true); !accept(closer); skip_space(true)) {
    if (at_ >= source_.size()) fail(strf("the file ends before the closing '{}'", closer));
    if (++item_count_ > limits::kFileItems)
      fail(strf("the config is past the limit of {} items", format_count(limits::kFileItems)));
    read_item();
    skip_space(true);
    if (!accept(',') && peek() != closer)
      fail(strf("expected ',' or '{}' here or at the end of the line before", closer));
  }
}

Literal LiteralReader::map_item(const std::string& path, int depth, char sign) {
  const size_t start = at_;
  const bool is_text = at_quote();
  const std::string key = is_text ? string().text : name();
  skip_space(true);
  const bool is_variable = syntax_ == Syntax::python && sign == ':' && !is_text && !to_integer(key);
  if (is_variable || ahead("==") || !accept(sign)) {
    if (syntax_ != Syntax::python)
      fail(strf("expected a key{} and '{}'", sign == ':' ? " in quotes" : "", sign));
    // A positional argument, or what ** unpacks: its keys are this map's.
    at_ = start + (source_.compare(start, 2, "**") == 0 ? 2 : 0);
    return value(path, depth + 1);
  }
  const std::string inner = joined(path, key);
  Literal item = record(inner, start, [&] { return value(inner, depth + 1); });
  if (sink_ != nullptr && sign == '=' && passes_on(key, item) && sink_->entries.back().key == inner)
    sink_->entries.back().is_variable = true;
  item.name = key;
  return item;
}

Literal LiteralReader::arguments(const std::string& path, int depth) {
  Literal map{.kind = Kind::map, .begin = at_};
  items(')', [&] { map.items.push_back(map_item(path, depth, '=')); });
  return map;
}

// From the `for` of `[element for name in source]` to its closing bracket.
Literal LiteralReader::repeated(Literal element, size_t begin, int depth) {
  Literal whole{.kind = Kind::computed, .begin = begin};
  name();
  skip_space(true);
  const std::string variable = name();
  skip_space(true);
  if (name() == "in") {
    whole.style = Literal::Style::repeated;
    element.name = variable;
    whole.items.push_back(std::move(element));
    whole.items.push_back(value("", depth + 1));
  }
  while (skip_expression(","), accept(',')) whole.style = Literal::Style::bracketed;
  if (!accept(']')) fail("expected ']' here");
  return whole;
}

Literal LiteralReader::list(const std::string& path, int depth) {
  Literal literal{.kind = Kind::list, .begin = at_};
  const char closer = source_[at_++] == '[' ? ']' : ')';
  skip_space(true);
  const auto item_path = [&] { return strf("{}.{}", path, literal.items.size()); };
  if (syntax_ == Syntax::python && closer == ']' && (ahead("dict(") || peek() == '{')) {
    const size_t begin = at_;
    const size_t first_entry = sink_ == nullptr ? 0 : sink_->entries.size();
    Literal first = bare_value(item_path(), depth + 1);
    const size_t first_end = at_;
    skip_space(true);
    if (ahead("for ")) return repeated(std::move(first), literal.begin, depth);
    at_ = first_end;
    if (const size_t end = skip_expression(",", path); end != first_end) {
      first = {Kind::computed, begin, end, source_.substr(begin, end - begin)};
      for (size_t i = first_entry; sink_ != nullptr && i < sink_->entries.size(); ++i)
        sink_->entries[i].value.kind = Kind::computed;
    }
    literal.items.push_back(std::move(first));
    accept(',');
  }
  items(closer, [&] { literal.items.push_back(value(item_path(), depth + 1)); });
  return literal;
}

// A number, a constant, a name, or a constructor's call.
Literal LiteralReader::word(const std::string& path, int depth) {
  const size_t begin = at_;
  const auto takes_sign = [&] { return at_ == begin || source_[at_ - 1] == 'e' || source_[at_ - 1] == 'E'; };
  while (is_name_character(peek()) || peek() == '.' || ((peek() == '-' || peek() == '+') && takes_sign()))
    ++at_;
  const std::string text = source_.substr(begin, at_ - begin);
  if (syntax_ == Syntax::python && is_constructor(text) && accept('(')) {
    Literal map = arguments(path, depth);
    map.begin = begin;
    if (text != "dict") map.style = Literal::Style::called;
    return map;
  }
  if (syntax_ != Syntax::python && text.empty())
    fail(ahead(kNoBreakSpace) ? "a no-break space stands before the value; type a plain space"
                              : "expected a value");
  const std::string word = lower(text);
  const std::string meaning = prefixed_integer(text);
  const bool plain = !meaning.empty() || (!word.starts_with('_') && to_number(replace_all(word, "_", ""))) ||
                     word == "true" || word == "false";
  return {.kind = plain                              ? Kind::scalar
                  : word == "null" || word == "none" ? Kind::null
                                                     : Kind::computed,
          .begin = begin,
          .meaning = meaning};
}

Literal LiteralReader::bare_value(const std::string& path, int depth) {
  if (depth > limits::kNesting) too_deep();
  if (at_quote()) return string();
  Literal literal{.kind = Kind::map, .begin = at_};
  if (syntax_ == Syntax::python && ahead("{{")) {  // MMEngine's {{_base_.name}}.
    return {.kind = Kind::computed, .begin = at_, .end = at_};
  }
  if (accept('{')) {
    const size_t first_entry = sink_ == nullptr ? 0 : sink_->entries.size();
    items('}', [&] {
      const size_t last_entry = sink_ == nullptr ? 0 : sink_->entries.size();
      const Literal& item = literal.items.emplace_back(map_item(path, depth, ':'));
      // What is unpacked here, or has a key that is worked out, may replace any key before it.
      for (size_t i = first_entry; i < last_entry && item.name.empty() && item.kind == Kind::computed; ++i) {
        sink_->entries[i].value.kind = Kind::computed;
        sink_->entries[i].cause_line = lines_.value().at(item.begin).line;
      }
    });
  } else {
    literal = peek() == '[' || peek() == '(' ? list(path, depth) : word(path, depth);
  }
  literal.end = at_;
  literal.text = source_.substr(literal.begin, at_ - literal.begin);
  return literal;
}

Literal LiteralReader::value(const std::string& path, int depth) {
  skip_space(depth > 0);
  const size_t begin = at_;
  Literal literal = bare_value(path, depth);
  const size_t literal_end = at_;

  const size_t end = syntax_ == Syntax::python ? skip_expression(depth > 0 ? "," : ";\n", path) : at_;
  if (end == literal_end) return literal;
  return {Kind::computed, begin, end, source_.substr(begin, end - begin)};
}

Literal bracketed_literal(const Document& document, size_t begin) {
  return LiteralReader(document, nullptr).value_at(begin);
}

}  // namespace plan
