#include "config/syntax/hydra.hpp"

#include <filesystem>
#include <set>

#include <deque>
#include "base/yaml.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaults = "defaults";
constexpr const char* kSelf = "_self_";

// One line of a list of defaults.
struct Default {
  std::string group;  // From the main config's folder.
  std::optional<std::string> package;
  Strings options;
  bool is_optional = false;
  bool is_override = false;

  std::string written_group;
};

std::string dotted(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() ? outer + inner : strf("{}.{}", outer, inner);
}

// `outer` is the package of the file that has the line.
std::string package_named(const std::string& name, const std::string& outer, const std::string& group) {
  if (name == "_here_") return outer;
  if (name == "_global_" || name.starts_with("_global_."))
    return name.substr(std::min(name.size(), sizeof("_global_")));
  return name == "_group_" ? replace_all(group, "/", ".") : dotted(outer, name);
}

Default read_default(const Yaml& line, const std::string& folder) {
  const bool has_option = line.kind == Yaml::Kind::map && line.items.size() == 1;
  Default read;
  std::string name = has_option ? line.items[0].key : line.scalar();
  for (const std::string& word : split(name, ' ')) {
    read.is_optional = read.is_optional || word == "optional";
    read.is_override = read.is_override || word == "override";
  }
  name.erase(0, name.rfind(' ') + 1);
  if (const size_t at = name.find('@'); at != std::string::npos) {
    read.package = name.substr(at + 1);
    name.erase(at);
  }
  if (!has_option) {
    read.options = {name.substr(name.rfind('/') + 1)};
    name.erase(name.size() - read.options[0].size());
  } else if (line.items[0].kind != Yaml::Kind::null) {
    read.options = line.items[0].strings();
  }

  read.written_group = (fs::path(name).relative_path() / "").parent_path();
  read.group = (fs::path(name.starts_with('/') ? "" : folder) / read.written_group / "").parent_path();

  return read;
}

class Composer {
 public:
  Composer(const Document& main, std::map<std::string, std::string> choices)
      : main_(main),
        root_(fs::path(main.first_path.empty() ? main.path : main.first_path).parent_path()),
        given_(std::move(choices)) {}

  Composition run() {
    for (const auto& [key, option] : given_) {
      if (!fs::is_directory(root_ / key.substr(0, key.find('@')))) continue;
      result_.groups.push_back(key);
      chosen_[key] =
          option == "null" ? Strings() : split(replace_all(replace_all(option, "[", ""), "]", ""), ',');
    }
    visit(main_, "", "", 0);
    // The layers were gathered from the last to the first.
    std::set<std::string> keys;
    std::set<std::string> values;  // These replace whatever an earlier layer has inside them.
    bool is_before_main = false;
    for (const auto& [document, package] : layers_) {
      if (is_before_main) result_.files_before_main.push_back(document->path);
      is_before_main = is_before_main || document == &main_;
      const size_t first = result_.entries.size();
      for (Entry entry : document->entries) {
        if (is_within(entry.key, kDefaults) && has_defaults_list(*document)) continue;
        entry.key = dotted(package, entry.key);
        bool is_replaced = keys.contains(entry.key);
        for (size_t dot = entry.key.find('.'); dot != std::string::npos; dot = entry.key.find('.', dot + 1))
          is_replaced = is_replaced || values.contains(entry.key.substr(0, dot));
        if (!is_replaced && !is_within(entry.key, "hydra")) result_.entries.push_back(std::move(entry));
      }
      for (size_t i = first; i < result_.entries.size(); ++i) {
        keys.insert(result_.entries[i].key);
        if (result_.entries[i].value.kind != Literal::Kind::map) values.insert(result_.entries[i].key);
      }
    }
    result_.documents.assign(loaded_.begin(), loaded_.end());
    return std::move(result_);
  }

 private:
  // A later file may override an earlier line's choice, so the lines are taken from the last.
  void visit(const Document& document, const std::string& folder, const std::string& package, int depth) {
    std::vector<Default> lines;
    const Yaml root = has_defaults_list(document) ? parse_yaml(document.text.content, document.path) : Yaml();
    if (const Yaml* list = root.find(kDefaults)) {
      for (const Yaml& line : list->list()) lines.push_back(read_default(line, folder));
    }
    const auto is_self = [](const Default& line) { return line.options == Strings{kSelf}; };
    if (std::ranges::none_of(lines, is_self)) lines.push_back({.options = {kSelf}});
    if (depth == 0) append_chosen(lines);
    for (const Default& line : lines) {
      if (line.is_override) chosen_.try_emplace(key_of(line, package), line.options);
    }
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      if (is_self(*line)) {
        layers_.emplace_back(&document, package);
      } else if (!line->is_override && !is_within(replace_all(line->group, "/", "."), "hydra")) {
        const auto chosen = chosen_.find(key_of(*line, package));
        const Strings options =
            chosen == chosen_.end() || line->written_group.empty() ? line->options : chosen->second;
        for (auto option = options.rbegin(); option != options.rend(); ++option)
          bring_in(*line, *option, package, depth);
      }
    }
  }

  // As with +GROUP=OPTION.
  void append_chosen(std::vector<Default>& lines) const {
    for (const std::string& key : result_.groups) {
      const auto is_its = [&](const Default& line) { return key_of(line, "") == key; };
      // The choice for a group within a group is made where that is listed.
      const bool is_inner =
          std::ranges::any_of(lines, [&](const Default& line) { return key.starts_with(line.group + "/"); });
      if (std::ranges::any_of(lines, is_its) || is_inner) continue;
      const size_t at = key.find('@');
      lines.push_back({.group = key.substr(0, at),
                       .package = at == std::string::npos ? std::nullopt : std::optional(key.substr(at + 1)),
                       .written_group = key.substr(0, at)});
    }
  }

  static std::string key_of(const Default& line, const std::string& outer) {
    return line.package ? strf("{}@{}", line.group, package_named(*line.package, outer, line.group))
                        : line.group;
  }

  void bring_in(const Default& line, const std::string& option, const std::string& outer, int depth) {
    const std::string name =
        fs::path(line.group) / (syntax_named_by(option) == Syntax::yaml ? option : option + ".yaml");
    const std::string path = (root_ / name).lexically_normal();
    if (!is_regular_file(path)) {
      if (!line.is_optional || has_text(option, "${")) result_.missing.push_back(name);
      return;
    }
    if (depth >= limits::kNesting || loaded_.size() >= limits::kIncludes) {
      throw InputError({path}, strf("the defaults are past the limit of {} files; does a file list itself?",
                                    limits::kIncludes));
    }
    const Document& document = loaded_.emplace_back(parse_document(path, read_text(path), Syntax::yaml));
    std::string package = dotted(outer, replace_all(line.written_group, "/", "."));
    for (const std::string& text : split(document.text.content, '\n')) {
      if (!trim(text).empty() && !trim(text).starts_with('#')) break;
      if (const size_t at = text.find("@package "); at != std::string::npos)
        package = package_named(std::string(trim(text.substr(at + sizeof("@package")))), "", line.group);
    }
    if (line.package) package = package_named(*line.package, outer, line.group);
    visit(document, line.group, package, depth + 1);
  }

  const Document& main_;
  const fs::path root_;
  const std::map<std::string, std::string> given_;
  std::map<std::string, Strings> chosen_;
  std::deque<Document> loaded_;
  std::vector<std::pair<const Document*, std::string>> layers_;  // With their packages.
  Composition result_;
};

// The key that ${a.b} or ${..b} stands for, in the value of `key`; empty for any other text.
std::string interpolated_key(const std::string& key, const std::string& text) {
  if (!text.starts_with("${") || text.find_first_of("}:$", 2) != text.size() - 1) return "";
  std::string target = text.substr(2, text.size() - 3);
  if (!target.starts_with('.')) return target;
  std::string outer = key;
  for (; target.starts_with('.'); target.erase(0, 1))
    outer.erase(has_text(outer, ".") ? outer.rfind('.') : 0);
  return dotted(outer, target);
}

}  // namespace

bool has_defaults_list(const Document& document) {
  return document.syntax == Syntax::yaml && std::ranges::any_of(document.entries, [](const Entry& entry) {
           return entry.key == kDefaults && entry.value.kind == Literal::Kind::list;
         });
}

Composition compose(const Document& main, const std::map<std::string, std::string>& choices) {
  return Composer(main, choices).run();
}

void resolve_interpolations(std::vector<Entry>& entries) {
  std::map<std::string, const Entry*> by_key;
  for (const Entry& entry : entries) by_key[entry.key] = &entry;
  for (Entry& entry : entries) {
    const Entry* source = &entry;
    for (int step = 0;
         source != nullptr && source->value.kind == Literal::Kind::computed && step < limits::kNesting;
         ++step) {
      const auto next = by_key.find(interpolated_key(source->key, source->value.text));
      source = next == by_key.end() ? nullptr : next->second;
    }
    if (source == nullptr || source == &entry || is_computed(source->value) ||
        source->value.kind == Literal::Kind::map)
      continue;
    entry.is_variable = last_name(source->key) == last_name(entry.key);
    entry.is_shared = true;
    entry.use.reset();
    entry.value = source->value;
  }
}

}  // namespace plan
