#include "config/config.hpp"

#include <filesystem>
#include <set>

namespace plan {
namespace {

std::string_view without_dashes(std::string_view flag) {
  return flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
}

// argparse takes any start of a flag that fits no other.
bool names_flag(const Entry& entry, std::string_view wanted, const Strings& all_keys) {
  constexpr size_t kShortestAbbreviation = 3;
  const std::string_view written = without_dashes(entry.key);
  if (written == wanted) return true;
  if (!entry.key.starts_with("--") || written.size() < kShortestAbbreviation ||
      !wanted.starts_with(written) || entry.value.begin == entry.value.end) {
    return false;
  }
  return std::none_of(all_keys.begin(), all_keys.end(), [&](const std::string& key) {
    const std::string other = last_word(key);
    return without_dashes(other) != wanted && other.starts_with('-') &&
           without_dashes(other).starts_with(written);
  });
}

bool has_words(const ShellCommand& command, const std::string& key) {
  const Strings words = split(key, ' ');
  return std::all_of(words.begin(), words.end() - 1,
                     [&](const std::string& word) { return has_item(command.words, word); });
}

std::vector<const Entry*> matches_in(const Document& document, const std::string& key,
                                     const Strings& all_keys) {
  std::vector<const Entry*> exact;
  std::vector<const Entry*> loose;
  const std::string name = last_word(key);
  const auto wanted = [&](const ShellCommand& command) { return has_words(command, key); };
  const bool has_command = std::any_of(document.commands.begin(), document.commands.end(), wanted);
  for (const Entry& entry : document.entries) {
    if (entry.command < 0) {
      if (entry.key == key) exact.push_back(&entry);
      if (entry.key.ends_with("." + key)) loose.push_back(&entry);
    } else if (entry.key.starts_with('-') ? names_flag(entry, without_dashes(name), all_keys)
                                          : entry.key == name) {
      if (!has_command || wanted(document.commands[entry.command])) exact.push_back(&entry);
    }
  }
  return exact.empty() ? loose : exact;
}

}  // namespace

std::string last_word(const std::string& key) { return key.substr(key.rfind(' ') + 1); }

Config Config::load(const std::string& path) { return Config(parse_document(path, read_text(path))); }

Config::Config(Document document) {
  documents_.push_back(std::move(document));
  load_bases(0, 0);
}

void Config::load_bases(size_t index, int depth) {
  const auto found = matches_in(documents_[index], "_base_", {});
  if (documents_[index].syntax != Syntax::python || found.empty()) return;
  inherits_ = true;
  const Entry bases = *found.back();
  const std::vector<Literal> names =
      bases.value.kind == Literal::Kind::list ? bases.value.items : std::vector{bases.value};
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (depth >= limits::kNesting || documents_.size() > limits::kIncludes) {
      throw InputError(
          bases.where,
          strf("_base_ is past the limit of {} files; does a file inherit from itself?", limits::kIncludes));
    }
    const std::string path =
        (std::filesystem::path(bases.where.file).parent_path() / name->text).lexically_normal();
    std::error_code error;
    if (name->kind != Literal::Kind::scalar || !std::filesystem::is_regular_file(path, error)) {
      missing_bases_.push_back(name->text);
      continue;
    }
    documents_.push_back(parse_document(path, read_text(path)));
    load_bases(documents_.size() - 1, depth + 1);
  }
}

std::vector<const Entry*> Config::matches(const std::string& key, const Strings& all_keys) const {
  for (const Document& document : documents_) {
    std::vector<const Entry*> found = matches_in(document, key, all_keys);
    if (inherits_) std::erase_if(found, [&](const Entry* entry) { return entry->key != key; });
    if (!found.empty()) return found;
  }
  return {};
}

const Document& Config::document_of(const Entry& entry) const {
  return *std::find_if(documents_.begin(), documents_.end(),
                       [&](const Document& document) { return document.path == entry.where.file; });
}

std::vector<const Entry*> Config::effective_entries() const {
  std::vector<const Entry*> entries;
  std::set<std::string> seen;
  for (const Document& document : documents_) {
    for (auto entry = document.entries.rbegin(); entry != document.entries.rend(); ++entry) {
      if (seen.insert(entry->key).second) entries.push_back(&*entry);
    }
  }
  return {entries.rbegin(), entries.rend()};
}

const ShellCommand* Config::command_for(const std::string& key) const {
  const ShellCommand* found = nullptr;
  for (const ShellCommand& command : document().commands) {
    if (!has_words(command, key) || !has_text(key, " ")) continue;
    if (found != nullptr) return nullptr;
    found = &command;
  }
  return found;
}

std::string Config::near_miss(const std::string& key) const {
  Strings keys;
  for (const Entry& entry : document().entries) keys.push_back(entry.key);
  return nearest_name(last_word(key), keys);
}

}  // namespace plan
