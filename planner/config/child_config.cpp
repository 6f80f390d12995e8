#include "config/child_config.hpp"

#include <filesystem>
#include <set>

namespace plan {
namespace {

// The variables that Python source reads: names outside strings and comments that are not keywords of a call.
std::set<std::string> names_used(const std::string& source) {
  std::set<std::string> names;
  for (size_t at = 0; at < source.size();) {
    const char c = source[at];
    size_t end = at + 1;
    if (c == '\'' || c == '"' || c == '#') {
      end = std::min(source.find(c == '#' ? '\n' : c, end), source.size()) + 1;
    } else if (is_name_character(c)) {
      while (end < source.size() && is_name_character(source[end])) ++end;
      const bool is_keyword = trim(std::string_view(source).substr(end, 3)).starts_with('=');
      if (!is_keyword && (at == 0 || source[at - 1] != '.')) names.insert(source.substr(at, end - at));
    }
    at = end;
  }
  return names;
}

std::string source_of(const Literal& literal) {
  if (!literal.quoted) return replace_all(literal.text, "\r\n", "\n");
  return strf("{0}{1}{0}", has_text(literal.text, "'") ? '"' : '\'', literal.text);
}

std::string root_of(const std::string& key) { return key.substr(0, key.find('.')); }

// a.b = 1 and a.c = 2 become dict(b=1, c=2), which mmengine merges into the parent's a.
std::string nested(const Overrides& overrides, const std::string& path) {
  Strings children;
  for (const auto& [key, source] : overrides) {
    if (key == path) return source;
    if (!key.starts_with(path + ".")) continue;
    const std::string child = root_of(key.substr(path.size() + 1));
    if (!has_item(children, child)) children.push_back(child);
  }
  for (std::string& child : children)
    child = strf("{}={}", child, nested(overrides, strf("{}.{}", path, child)));
  return strf("dict({})", join(children, ", "));
}

class ChildWriter {
 public:
  ChildWriter(const Config& parent, Overrides overrides) : overrides_(std::move(overrides)) {
    std::set<std::string> lists;
    for (const Entry* entry : parent.effective_entries()) {
      bool inside_list = false;
      for (size_t dot = entry->key.find('.'); dot != std::string::npos; dot = entry->key.find('.', dot + 1)) {
        inside_list = inside_list || lists.contains(entry->key.substr(0, dot));
      }
      if (entry->value.kind != Literal::Kind::map) lists.insert(entry->key);
      if (!inside_list) entries_.push_back(entry);
    }
  }

  std::string write() {
    restate_dependents();
    for (size_t i = 0; i < overrides_.size(); ++i) write_variable(root_of(overrides_[i].first));
    return text_;
  }

 private:
  bool overridden(const std::string& key) const {
    return std::any_of(overrides_.begin(), overrides_.end(),
                       [&](const auto& entry) { return entry.first == key; });
  }

  // Each new override may in turn be a variable that others use.
  void restate_dependents() {
    for (size_t i = 0; i < overrides_.size(); ++i) {
      const std::string variable = root_of(overrides_[i].first);
      const bool whole = variable == overrides_[i].first;
      for (const Entry* entry : entries_) {
        if (entry->value.kind == Literal::Kind::map || entry->value.quoted || overridden(entry->key))
          continue;
        if (whole ? names_used(entry->value.text).contains(variable) : entry->value.text == variable) {
          overrides_.emplace_back(entry->key, source_of(entry->value));
        }
      }
    }
  }

  void write_variable(const std::string& variable) {
    if (!written_.insert(variable).second) return;
    const auto is_under = [&](const auto& entry) { return root_of(entry.first) == variable; };
    const auto own = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry* entry) { return entry->key == variable; });
    const bool changed = std::any_of(overrides_.begin(), overrides_.end(), is_under);
    if (!changed && own == entries_.end()) return;  // A built-in name.
    const std::string source = changed ? nested(overrides_, variable) : source_of((*own)->value);
    for (const std::string& needed : names_used(source)) write_variable(needed);
    text_ += strf("{} = {}\n", variable, source);
  }

  Overrides overrides_;
  std::vector<const Entry*> entries_;
  std::set<std::string> written_;
  std::string text_;
};

}  // namespace

std::string child_assignments(const Config& parent, const Overrides& overrides) {
  return ChildWriter(parent, overrides).write();
}

std::string base_line(const std::string& parent_path, const std::string& child_path) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::weakly_canonical(fs::absolute(child_path).parent_path());
  std::string path =
      (fs::weakly_canonical(fs::absolute(parent_path).parent_path()) / fs::path(parent_path).filename())
          .lexically_relative(folder);
  if (path.find_first_of("\\\n\r,") != std::string::npos || (has_text(path, "'") && has_text(path, "\""))) {
    throw InputError({parent_path}, "this path cannot be written into _base_ as plain text; rename the file");
  }
  return strf("_base_ = [{0}{1}{0}]\n", has_text(path, "'") ? '"' : '\'', path);
}

}  // namespace plan
