// JSON and Python share one reader, since JSON as people save it (comments, trailing commas) is nearly
// Python.
#include <functional>

#include "config/document.hpp"

namespace plan {
namespace {

class LiteralReader {
 public:
  // Entries for the keys of maps go to `sink`, if there is one.
  LiteralReader(const Document& document, Document* sink)
      : source_(document.text.content),
        json_(document.syntax == Syntax::json),
        path_(document.path),
        sink_(sink) {
    if (sink != nullptr) lines_.emplace(document);
  }

  void json_document() {
    skip_space(true);
    if (peek() != '{') fail("a JSON config starts with '{'");
    value("", 1);
    skip_space(true);
    if (at_ < source_.size()) fail("there is more after the closing '}'; check the brackets");
  }

  // Assignments, under the names of the classes and functions around them. `self.x` counts as the class's x.
  void python_module() {
    std::vector<std::pair<size_t, std::string>> scopes;
    std::string class_prefix;
    for (skip_space(true); at_ < source_.size(); skip_space(true)) {
      const size_t line_start = source_.rfind('\n', at_) + 1;
      while (!scopes.empty() && scopes.back().first >= at_ - line_start) scopes.pop_back();
      const size_t indent = at_ - line_start;
      const std::string prefix = scopes.empty() ? "" : scopes.back().second;
      const size_t start = at_;
      const std::string word = name();
      if (word == "class" || word == "def") {
        skip_space(false);
        scopes.emplace_back(indent, prefix + name() + ".");
        if (scopes.size() > limits::kNesting) too_deep();
        if (word == "class") class_prefix = scopes.back().second;
      }
      if (has_item(Strings{"class", "def", "if", "elif", "else", "for", "while", "with", "try", "except",
                           "finally"},
                   word)) {
        skip_expression(":\n");
        accept(':');
      } else {
        at_ = start;
      }
      do {
        statement(scopes.empty() ? "" : scopes.back().second, class_prefix);
      } while (accept(';'));
      if (at_ < source_.size() && peek() != '\n')
        fail(strf("unexpected {}; check the brackets", in_quotes(source_.substr(at_, 1))));
    }
  }

  Literal value_at(size_t offset) {
    at_ = offset;
    return bare_value("", 1);
  }

 private:
  char peek() const { return at_ < source_.size() ? source_[at_] : '\0'; }
  bool ahead(std::string_view text) const { return source_.compare(at_, text.size(), text) == 0; }
  bool accept(char c) {
    if (peek() != c) return false;
    ++at_;
    return true;
  }
  [[noreturn]] void fail(const std::string& message) const {
    throw InputError({path_, line_at(source_, at_)}, message);
  }
  [[noreturn]] void too_deep() const {
    fail(strf("nesting is past the limit of {} levels", limits::kNesting));
  }

  void skip_space(bool across_lines) {
    while (at_ < source_.size()) {
      if (peek() == '#' || (json_ && ahead("//"))) {
        at_ = std::min(source_.find('\n', at_), source_.size());
      } else if (json_ && ahead("/*")) {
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

  std::string name() {
    const size_t start = at_;
    while (is_name_character(peek())) ++at_;
    return source_.substr(start, at_ - start);
  }

  bool at_quote() const { return peek() == '"' || peek() == '\''; }

  Literal string() {
    const size_t opening = at_;
    const std::string quote(ahead(std::string(3, peek())) ? 3 : 1, peek());
    const size_t begin = at_ += quote.size();
    while (!ahead(quote)) {
      if (at_ >= source_.size() || (peek() == '\n' && quote.size() == 1)) {
        at_ = opening;
        fail("a quote on this line is not closed");
      }
      at_ = std::min(at_ + (ahead("\\\r\n") ? 3 : peek() == '\\' ? 2 : 1), source_.size());
    }
    Literal literal = plain_literal(source_, begin, at_);
    literal.quoted = true;
    at_ += quote.size();
    return literal;
  }

  // Up to one of `stops`, or a closing bracket, outside any brackets opened on the way. Gives where the code
  // ends.
  size_t skip_expression(std::string_view stops) {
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
      if (at_quote()) {
        string();
      } else {
        ++at_;
      }
    }
  }

  void record(const std::string& key, size_t offset, const std::function<Literal()>& read) {
    if (sink_ == nullptr || !lines_) {
      read();
      return;
    }
    const size_t index = sink_->entries.size();
    add_entry(*sink_, {key, {}, lines_->at(offset)});
    Literal literal = read();
    // What stands inside a computed value, such as a dict passed through a function, is computed too.
    for (size_t i = index + 1; i < sink_->entries.size() && literal.kind == Literal::Kind::computed; ++i) {
      sink_->entries[i].value.kind = Literal::Kind::computed;
    }
    sink_->entries[index].value = std::move(literal);
  }

  template <class ReadItem>
  void items(char closer, ReadItem read_item) {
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

  void map_item(const std::string& path, int depth, char sign) {
    const size_t start = at_;
    const std::string key = at_quote() ? string().text : name();
    skip_space(true);
    if (!accept(sign)) {
      if (json_) fail("expected a key in quotes and ':'");
      skip_expression(",");
      return;
    }
    const std::string inner = path.empty() ? key : strf("{}.{}", path, key);
    record(inner, start, [&] { return value(inner, depth + 1); });
  }

  Literal bare_value(const std::string& path, int depth) {
    if (depth > limits::kNesting) too_deep();
    if (at_quote()) return string();
    Literal literal{Literal::Kind::map, at_};
    const bool is_call = !json_ && ahead("dict(");
    if (is_call || peek() == '{') {
      at_ += is_call ? 5 : 1;
      items(is_call ? ')' : '}', [&] { map_item(path, depth, is_call ? '=' : ':'); });
    } else if (peek() == '[' || peek() == '(') {
      literal.kind = Literal::Kind::list;
      items(source_[at_++] == '[' ? ']' : ')',
            [&] { literal.items.push_back(value(strf("{}.{}", path, literal.items.size()), depth + 1)); });
    } else {
      while (is_name_character(peek()) || peek() == '.' ||
             ((peek() == '-' || peek() == '+') &&
              (at_ == literal.begin || source_[at_ - 1] == 'e' || source_[at_ - 1] == 'E'))) {
        ++at_;
      }
      const std::string word = lower(source_.substr(literal.begin, at_ - literal.begin));
      const bool plain = to_number(replace_all(word, "_", "")) || word == "true" || word == "false";
      literal.kind = plain                              ? Literal::Kind::scalar
                     : word == "null" || word == "none" ? Literal::Kind::null
                                                        : Literal::Kind::computed;
      if (json_ && word.empty()) fail("expected a value");
    }
    literal.end = at_;
    literal.text = source_.substr(literal.begin, at_ - literal.begin);
    return literal;
  }

  // A literal that more code follows is part of a computation.
  Literal value(const std::string& path, int depth) {
    skip_space(depth > 0);
    const size_t begin = at_;
    Literal literal = bare_value(path, depth);
    const size_t literal_end = at_;
    const size_t end = json_ ? at_ : skip_expression(depth > 0 ? "," : ";\n");
    if (end == literal_end) return literal;
    return {Literal::Kind::computed, begin, end, source_.substr(begin, end - begin)};
  }

  // a.b['c'] as a.b.c
  std::string target() {
    skip_space(false);
    std::string path = name();
    while (!path.empty() && path.size() <= limits::kNameLength) {
      if (accept('.')) {
        path += "." + name();
      } else if (ahead("['") || ahead("[\"")) {
        const size_t bracket = at_++;
        const std::string key = string().text;
        if (!accept(']')) {
          at_ = bracket;
          break;
        }
        path += "." + key;
      } else {
        break;
      }
    }
    skip_space(false);
    return path;
  }

  void statement(const std::string& prefix, const std::string& class_prefix) {
    const size_t start = at_;
    Strings targets = {target()};
    while (accept(',')) targets.push_back(target());
    if (accept(':')) skip_expression("=;\n");  // An annotation.
    const size_t sign = at_;
    while (at_ < sign + 2 && has_text("+-*/%", std::string(1, peek()))) ++at_;
    const bool plain = at_ == sign && targets.size() == 1;
    if (!targets[0].empty() && !ahead("==") && accept('=')) {
      for (std::string& key : targets)
        key =
            key.starts_with("self.") ? strf("{}{}", class_prefix, key.substr(5)) : strf("{}{}", prefix, key);
      if (plain) return record(targets[0], start, [&] { return value(targets[0], 0); });
      const size_t end = skip_expression(";\n");
      constexpr size_t kLongestShown = 200;
      const Literal computed{Literal::Kind::computed, start, end,
                             source_.substr(start, std::min(end - start, kLongestShown))};
      for (const std::string& key : targets) record(key, start, [&] { return Literal(computed); });
    }
    skip_expression(";\n");
  }

  const std::string& source_;
  bool json_;
  std::string path_;
  Document* sink_;
  std::optional<LineIndex> lines_;
  size_t at_ = 0;
  int item_count_ = 0;
};

}  // namespace

void read_json(Document& document) { LiteralReader(document, &document).json_document(); }

void read_python(Document& document) { LiteralReader(document, &document).python_module(); }

Literal bracketed_literal(const Document& document, size_t begin) {
  return LiteralReader(document, nullptr).value_at(begin);
}

}  // namespace plan
