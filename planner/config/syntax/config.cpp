#include "config/syntax/config.hpp"

#include <filesystem>

namespace plan {
namespace {

const Entry* bases_named_in(const Document& document) {
  const char* key = document.syntax == Syntax::python ? "_base_"
                    : document.syntax == Syntax::yaml ? "_BASE_"
                                                      : "";
  const auto found = std::find_if(document.entries.rbegin(), document.entries.rend(),
                                  [&](const Entry& entry) { return !entry.key.empty() && entry.key == key; });
  return found == document.entries.rend() ? nullptr : &*found;
}

void refuse_imported_bases(const Document& document) {
  const size_t at = ("\n" + document.text.content).find("\nwith read_base(");
  if (document.syntax != Syntax::python || at == std::string::npos) return;
  throw InputError(
      {document.path, line_at(document.text.content, at)},
      "this config inherits by importing Python, which plan never runs. Give it the whole config "
      "that MMEngine saves in the work folder, or write one with Config.fromfile(FILE).dump(NEW)");
}

}  // namespace

Config Config::load(const std::string& path) { return Config(parse_document(path, read_text(path))); }

Config::Config(Document document) {
  documents_.push_back(std::move(document));
  load_bases(0, 0);
  std::vector<Entry> entries;
  std::unordered_map<std::string, const Document*> stated_in;
  for (const Document& each : documents_) {
    for (const Entry& entry : each.entries) {
      if (stated_in.try_emplace(entry.key, &each).first->second == &each) entries.push_back(entry);
    }
  }
  take_entries(std::move(entries));
  if (inherits_) merge();
}

void Config::load_bases(size_t index, int depth) {
  bases_.emplace_back();
  refuse_imported_bases(documents_[index]);
  const Entry* named = bases_named_in(documents_[index]);
  if (named == nullptr) return;
  inherits_ = true;
  const Entry bases = *named;
  const Syntax syntax = documents_[index].syntax;
  const std::vector<Literal> names =
      bases.value.kind == Literal::Kind::list ? bases.value.items : std::vector{bases.value};
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (depth >= limits::kNesting || documents_.size() > limits::kIncludes) {
      throw InputError(bases.where, strf("{} is past the limit of {} files; does a file inherit from itself?",
                                         bases.key, limits::kIncludes));
    }
    const std::string path =
        (std::filesystem::path(bases.where.file).parent_path() / name->text).lexically_normal();
    if (name->kind != Literal::Kind::scalar || !is_file(path) ||
        syntax_named_by(path).value_or(syntax) != syntax) {
      missing_bases_.push_back(name->text);
      continue;
    }
    bases_[index].insert(bases_[index].begin(), documents_.size());
    documents_.push_back(parse_document(path, read_text(path), syntax));
    load_bases(documents_.size() - 1, depth + 1);
  }
}

MergedPointer Config::merged_from(size_t index) const {
  std::vector<MergedPointer> bases;
  for (const size_t base : bases_[index]) bases.push_back(merged_from(base));
  return merged_values(documents_[index], bases);
}

void Config::merge() {
  if (merged_ || document().syntax != Syntax::python) return;
  merged_ = merged_from(0);
  take_entries(merged_entries(*merged_));
}

void Config::take_entries(std::vector<Entry> entries) {
  entries_ = std::move(entries);
  positions_.clear();
  for (size_t i = 0; i < entries_.size(); ++i) positions_[entries_[i].key] = i;
}

const Entry* Config::entry_at(const std::string& key) const {
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : &entries_[found->second];
}

const Document& Config::document_of(const Entry& entry) const {
  return *std::find_if(documents_.begin(), documents_.end(),
                       [&](const Document& document) { return document.path == entry.where.file; });
}

const ShellCommand* Config::command_of(const Entry& entry) const {
  return entry.command < 0 ? nullptr : &document().commands.at(entry.command);
}

std::string Config::key_of(const Entry& entry) const {
  const ShellCommand* command = command_of(entry);
  return command == nullptr || command->script.empty() ? entry.key
                                                       : strf("{} {}", command->script, entry.key);
}

}  // namespace plan
