// The statements of a Python file that can hold a setting.
#include "config/syntax/literal_reader.hpp"

namespace plan {
namespace {

using Kind = Literal::Kind;

// What argparse's results are usually called.
constexpr const char* kParsedArguments = "args";

class PythonReader : public LiteralReader {
 public:
  PythonReader(const Document& document, Document* sink) : LiteralReader(document, sink), sink_(sink) {}

  // Assignments, under the names of the classes and functions around them. `self.x` counts as the class's x.
  void read() {
    std::vector<std::pair<size_t, std::string>> scopes;
    for (skip_space(true); at_ < source_.size(); skip_space(true)) {
      const size_t indent = at_ - (source_.rfind('\n', at_) + 1);
      while (!scopes.empty() && scopes.back().first >= indent) scopes.pop_back();
      const size_t start = at_;
      const std::string word = name();
      if (word == "class" || word == "def") {
        skip_space(false);
        scopes.emplace_back(indent, strf("{}{}.", scopes.empty() ? "" : scopes.back().second, name()));
        if (scopes.size() > limits::kNesting) too_deep();
        if (word == "class") class_prefix_ = scopes.back().second;
      }
      prefix_ = scopes.empty() ? "" : scopes.back().second;
      const bool opens_block = has_item(kBlockWords, word);
      is_conditional_ = indent > 0 || opens_block;
      if (opens_block) {
        skip_expression(":\n", scope());
        accept(':');
      } else {
        at_ = start;
      }
      do {
        statement();
      } while (accept(';'));
      if (at_ < source_.size() && peek() != '\n')
        fail(strf("unexpected {}; check the brackets", in_quotes(source_.substr(at_, 1))));
    }
  }

  std::string whole_path() {
    const std::string path = target();
    return at_ == source_.size() ? path : "";
  }

 private:
  static constexpr auto kBlockWords = std::to_array(
      {"class", "def", "if", "elif", "else", "for", "while", "with", "try", "except", "finally"});
  static constexpr auto kChangingMethods =
      std::to_array({"append", "extend", "insert", "pop", "remove", "clear", "setdefault", "merge",
                     "merge_from_file", "merge_from_list", "merge_from_dict", "reverse", "sort"});

  std::string scope() const { return prefix_.substr(0, prefix_.empty() ? 0 : prefix_.size() - 1); }

  std::string key_for(const std::string& path) const {
    return path.starts_with("self.") ? class_prefix_ + path.substr(5) : prefix_ + path;
  }

  // a.b['c'][0] as a.b.c.0
  std::string target() {
    skip_space(false);
    std::string path = name();
    while (!path.empty() && path.size() <= limits::kNameLength) {
      const size_t start = at_;
      if (accept('.')) {
        path += "." + name();
        continue;
      }
      if (!accept('[')) break;
      const bool is_text = at_quote();
      const std::string sign = accept('-') ? "-" : "";
      const std::string key = is_text ? string().text : sign + name();
      if (!accept(']') || !(is_text || to_integer(key))) {
        at_ = start;
        break;
      }
      path += "." + key;
    }
    skip_space(false);
    return path;
  }

  Literal computed_from(size_t start, size_t end) const {
    constexpr size_t kLongestShown = 200;
    return {Kind::computed, start, end, source_.substr(start, std::min(end - start, kLongestShown))};
  }

  // Whether a statement inside a block runs, and how often, cannot be seen.
  void note(Assignment::Kind kind, const std::string& path, Literal value) {
    if (!prefix_.empty()) return;
    sink_->assignments.push_back(
        {is_conditional_ ? Assignment::Kind::unknown : kind, path, std::move(value)});
  }

  void note_unknown(const std::string& path, size_t start) {
    note(Assignment::Kind::unknown, path, computed_from(start, skip_expression(";\n", key_for(path))));
  }

  // The default of `add_argument("--name", default=8)` is the entry args.name.
  void argparse_option(size_t start) {
    const size_t first_entry = sink_->entries.size();
    const Literal call = arguments("", 1);
    sink_->entries.resize(first_entry);
    std::string name;
    const Literal* fallback = nullptr;
    for (const Literal& argument : call.items) {
      const bool names_it =
          argument.name.empty() ? name.empty() && argument.text.starts_with("--") : argument.name == "dest";
      if (names_it) name = replace_all(argument.text.substr(argument.name.empty() ? 2 : 0), "-", "_");
      if (argument.name == "default") fallback = &argument;
    }
    if (!name.empty() && fallback != nullptr)
      record(strf("{}.{}", kParsedArguments, name), start, [&] { return *fallback; });
  }

  void call(const std::string& callee, size_t start) {
    const std::string method = last_name(callee);
    const std::string object = callee.substr(0, callee.size() - std::min(callee.size(), method.size() + 1));
    if (method == "add_argument" && accept('(')) return argparse_option(start);
    if (method == "set_defaults" && accept('(')) {
      arguments(kParsedArguments, 1);
    } else if (method == "update" && !object.empty() && accept('(')) {
      Literal changes = arguments(key_for(object), 1);
      changes.text = computed_from(start, at_).text;
      note(Assignment::Kind::update, object, std::move(changes));
    } else if (callee == "setattr" && accept('(')) {
      const Literal given = arguments(scope(), 1);
      if (given.items.size() != 3) return;
      const std::string path = strf("{}.{}", given.items[0].text, given.items[1].text);
      record(key_for(path), start, [&] { return computed_from(start, at_); });
    } else if (!object.empty() && has_item(kChangingMethods, method)) {
      note_unknown(object, start);
    }
  }

  void statement() {
    skip_space(false);
    const size_t start = at_;
    Strings targets = {target()};
    if (targets[0] == "del") return note_unknown(target(), start);
    if (peek() == '(' && !targets[0].empty()) call(targets[0], start);
    if (peek() == '[' && !targets[0].empty()) return note_unknown(targets[0], start);
    while (accept(',')) targets.push_back(target());
    if (accept(':')) skip_expression("=;\n");  // An annotation.
    const size_t sign = at_;
    while (at_ < sign + 2 && has_text("+-*/%", std::string(1, peek()))) ++at_;
    const bool plain = at_ == sign && targets.size() == 1;
    if (!targets[0].empty() && !ahead("==") && accept('=')) {
      const std::string key = key_for(targets[0]);
      if (plain)
        return note(Assignment::Kind::set, targets[0], record(key, start, [&] { return value(key, 0); }));
      const Literal computed = computed_from(start, skip_expression(";\n", key));
      for (const std::string& path : targets)
        note(Assignment::Kind::unknown, path,
             record(key_for(path), start, [&] { return Literal(computed); }));
    }
    skip_expression(";\n", key_for(targets[0]));
  }

  Document* sink_;
  std::string prefix_;
  std::string class_prefix_;
  bool is_conditional_ = false;
};

}  // namespace

void read_python(Document& document) { PythonReader(document, &document).read(); }

std::string path_in(const std::string& python) {
  if (python.size() > limits::kNameLength) return "";
  try {
    return PythonReader({.text = {python}, .syntax = Syntax::python}, nullptr).whole_path();
  } catch (const InputError&) {  // The text was cut short inside a quote.
    return "";
  }
}

}  // namespace plan
