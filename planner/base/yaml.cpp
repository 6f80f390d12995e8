#include "base/yaml.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <optional>
#include <sstream>

#include "base/limits.hpp"
#include "base/numbers.hpp"

namespace plan {
namespace {

[[noreturn]] void too_many_items(const Location& where) {
  throw InputError(where,
                   strf("the file expands past the limit of {} items", format_count(limits::kFileItems)));
}

[[noreturn]] void nested_too_deep(const Location& where) {
  throw InputError(where, strf("nesting is past the limit of {} levels", limits::kNesting));
}

// yaml-cpp reads a whole bracketed collection ahead before it reports anything, so those are bounded first.
void check_brackets(const std::string& text, const std::string& file) {
  int depth = 0;
  int items = 0;
  int line = 1;
  bool comment = false;
  char previous = ' ';
  for (const char c : text) {
    if (c == '\n') ++line;
    comment = c != '\n' && (comment || (c == '#' && (previous == ' ' || previous == '\n')));
    previous = c;
    if ((c == ',' || c == '\n') && ++items > limits::kFileItems) too_many_items({file, line});
    if (comment) continue;
    if ((c == '[' || c == '{') && ++depth > limits::kNesting) nested_too_deep({file, line});
    if ((c == ']' || c == '}') && depth > 0) --depth;
  }
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) {}
  Yaml take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(start(mark, Yaml::Kind::null), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Yaml node = start(mark, Yaml::Kind::scalar);
    node.text = value;
    node.is_plain = tag == "?";
    add(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw InputError({file_, mark.line + 1}, "this alias contains itself");
    charge_copy(found->second, {file_, mark.line + 1}, open_.size());
    add(Yaml(found->second), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(start(mark, Yaml::Kind::list), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(start(mark, Yaml::Kind::map), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Yaml node;
    YAML::anchor_t anchor;
    std::optional<Yaml> key;
  };

  Yaml start(const YAML::Mark& mark, Yaml::Kind kind) {
    Yaml node;
    node.kind = kind;
    node.where = {file_, mark.line + 1};
    node.offset = std::max(mark.pos, 0);
    if (++items_ > limits::kFileItems) too_many_items(node.where);
    return node;
  }

  void charge_copy(const Yaml& node, const Location& where, size_t depth) {
    constexpr size_t kBytesPerItem = 64;  // So that copies of a long text count too.
    items_ += 1 + static_cast<int>((node.text.size() + node.key.size()) / kBytesPerItem);
    if (items_ > limits::kFileItems) too_many_items(where);
    if (depth > limits::kNesting) nested_too_deep(where);
    for (const Yaml& item : node.items) charge_copy(item, where, depth + 1);
  }

  static void mark_shared(Yaml& node) {
    node.shared = true;
    for (Yaml& item : node.items) mark_shared(item);
  }

  void open(Yaml node, YAML::anchor_t anchor) {
    if (open_.size() >= limits::kNesting) nested_too_deep(node.where);
    open_.push_back({std::move(node), anchor, std::nullopt});
  }

  void close() {
    Open finished = std::move(open_.back());
    open_.pop_back();
    add(std::move(finished.node), finished.anchor);
  }

  void add(Yaml node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge_copy(node, node.where, 0);
      mark_shared(node);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Yaml::Kind::map) {
      if (!parent.key) {
        parent.key = std::move(node);
        return;
      }
      node.key = parent.key->text;
      node.key_line = parent.key->where.line;
      if (node.kind == Yaml::Kind::null) node.where.line = node.key_line;
      parent.key.reset();
    }
    parent.node.items.push_back(std::move(node));
  }

  std::string file_;
  Yaml root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  int items_ = 0;
};

// yaml-cpp misreads tabs in indentation without saying so.
void refuse_tab_indentation(const std::string& text, const std::string& file) {
  int line = 0;
  for (const std::string& content : split(text, '\n')) {
    ++line;
    const size_t first = content.find_first_not_of(" \t\r");
    if (first != std::string::npos && content[first] != '#' && content.find('\t') < first) {
      throw InputError({file, line}, "this line is indented with a tab, which YAML forbids; use spaces");
    }
  }
}

[[noreturn]] void wrong_kind(const Yaml& node, std::string_view expected) {
  throw InputError(node.where, strf("{} must be {}",
                                    node.key.empty() ? std::string("this") : in_quotes(node.key), expected));
}

}  // namespace

const Yaml* Yaml::find(std::string_view name) const {
  for (const Yaml& item : map()) {
    if (item.key == name) return &item;
  }
  return nullptr;
}

const Yaml& Yaml::at(std::string_view name) const {
  const Yaml* item = find(name);
  if (item == nullptr) throw InputError(where, strf("the key '{}' is missing; add it", name));
  return *item;
}

const std::string& Yaml::scalar() const {
  if (kind != Kind::scalar) wrong_kind(*this, "a single value");
  return text;
}

const std::vector<Yaml>& Yaml::list() const {
  if (kind != Kind::list) wrong_kind(*this, "a list, each item starting with '- '");
  return items;
}

const std::vector<Yaml>& Yaml::map() const {
  if (kind != Kind::map && kind != Kind::null) wrong_kind(*this, "a set of 'key: value' lines");
  return items;
}

Strings Yaml::strings() const {
  if (kind == Kind::scalar) return {text};
  Strings texts;
  for (const Yaml& item : list()) texts.push_back(item.scalar());
  return texts;
}

bool Yaml::boolean() const {
  const auto value = to_boolean(scalar());
  if (!value) wrong_kind(*this, "true or false");
  return *value;
}

void Yaml::allow_keys(const Strings& names) const {
  for (const Yaml& item : map()) {
    if (!has_item(names, item.key))
      throw InputError(item.key_location(), unknown_name("key", item.key, names));
  }
}

Yaml parse_yaml(const std::string& text, const std::string& file) {
  check_brackets(text, file);
  refuse_tab_indentation(text, file);
  if (has_text(text, "\r") && !has_text(text, "\n")) {
    return parse_yaml(replace_all(text, "\r", "\n"), file);
  }
  std::istringstream stream(text);
  TreeBuilder builder(file);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Yaml root = builder.take();
    TreeBuilder second(file);
    parser.HandleNextDocument(second);
    if (const Yaml extra = second.take(); extra.kind != Yaml::Kind::null) {
      throw InputError(extra.where, "a second YAML document starts here; keep one in a file");
    }
    root.where = {file, std::max(root.where.line, 1)};
    return root;
  } catch (const YAML::Exception& error) {
    const std::string_view read = std::string_view(text).substr(0, text.find('\n', error.mark.pos));
    if (const size_t at = read.rfind(strf(":{}", kNoBreakSpace)); at != std::string::npos) {
      throw InputError({file, line_at(text, at)},
                       "a no-break space follows the colon, which YAML does not count; type a plain space");
    }
    throw InputError(
        {file, error.mark.line + 1},
        strf("not valid YAML ({}); check the indentation, quotes and brackets", printable(error.msg)));
  }
}

void refuse_repeated_keys(const Yaml& root) {
  std::map<std::string_view, int> first_lines;
  for (const Yaml& item : root.items) {
    if (root.kind == Yaml::Kind::map && !first_lines.emplace(item.key, item.key_line).second) {
      throw InputError(item.key_location(), strf("{} is already set on line {}; keep one",
                                                 in_quotes(item.key), first_lines[item.key]));
    }
    refuse_repeated_keys(item);
  }
}

}  // namespace plan
