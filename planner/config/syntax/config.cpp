#include "config/syntax/config.hpp"

#include <filesystem>
#include <span>

#include "config/syntax/hydra.hpp"
#include "config/syntax/named_config.hpp"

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

bool reaches(const UnseenEffect& effect, const std::string& key, const Entry& entry) {
  if (!effect.path.empty() && !is_within(key, effect.path)) return false;
  std::string rest = strf("{}{}.", effect.path.empty() ? "." : "", key.substr(effect.path.size()));
  if (!effect.part.empty()) {
    const size_t at = rest.find(strf(".{}.", effect.part));
    if (at == std::string::npos) return false;
    rest.erase(0, at + effect.part.size() + 1);
  }
  // Without a new value, only what is inside a dict or a list can change. An option's default cannot.
  return effect.replaces ||
         (entry.role == Entry::Role::key && (rest.size() > 1 || entry.value.text.starts_with('[')));
}

}  // namespace

Config Config::load(const std::string& path) { return Config(parse_document(path, read_text(path))); }

Config::Config(Document document) {
  documents_.push_back(std::move(document));
  if (is_script()) load_named_config();
  is_composed_ = (is_composed_ && has_named_config()) || has_defaults_list(settings());
  take_entries(is_composed_ ? composed_entries() : inherited_entries());
  if (inherits_) merge();
}

void Config::load_named_config() {
  job_ = job_command_of(document());
  if (job_ < 0) return;
  Strings names;
  for (const Entry& entry : document().entries) {
    if (entry.command == job_ && names_config(entry)) names.push_back(entry.value.text);
  }
  // With several, the order and the manner of merging are the trainer's own.
  if (names.size() > 1) return;
  std::string path =
      names.empty() ? hydra_config_of(document(), job_) : find_from(document(), *job_command(), names[0]);
  is_composed_ = names.empty() && !path.empty();
  if (is_composed_) names.push_back(path);
  if (!is_regular_file(path)) {
    missing_bases_ = names;
    return;
  }
  bases_.emplace_back();
  settings_ = documents_.size();
  documents_.push_back(parse_document(path, read_text(path)));
}

std::vector<Entry> Config::composed_entries() {
  std::map<std::string, std::string> choices;
  for (const Entry& entry : document().entries) {
    if (entry.command == job_ && entry.role == Entry::Role::pair) choices[entry.key] = entry.value.text;
  }
  Composition composition = compose(settings(), choices);
  std::ranges::move(composition.documents, std::back_inserter(documents_));
  missing_bases_ = composition.missing;
  files_before_main_ = composition.files_before_main;
  chosen_groups_ = composition.groups;
  return composition.entries;
}

std::vector<Entry> Config::inherited_entries() {
  std::vector<Entry> entries;
  if (settings().syntax == Syntax::shell) return entries;
  load_bases(settings_, 0);
  std::unordered_map<std::string, const Document*> stated_in;
  for (const Document& each : std::span(documents_).subspan(settings_)) {
    for (const Entry& entry : each.entries) {
      if (stated_in.try_emplace(entry.key, &each).first->second == &each) entries.push_back(entry);
    }
  }
  return entries;
}

// The script's own entries, and those of its config that no override replaces.
std::vector<Entry> Config::under_script(std::vector<Entry> entries) const {
  for (const Entry& given : document().entries) {
    const bool is_dotted_flag =
        given.role == Entry::Role::flag && given.key.starts_with("--") && has_text(given.key, ".");
    const bool deletes =
        is_composed_ && given.role == Entry::Role::argument && given.value.text.starts_with('~');
    if (given.command != job_ || !(given.role == Entry::Role::pair || is_dotted_flag || deletes) ||
        has_item(chosen_groups_, given.key))
      continue;
    const std::string key =
        deletes ? split(given.value.text.substr(1), '=')[0] : given.key.substr(is_dotted_flag ? 2 : 0);
    std::erase_if(entries, [&](const Entry& entry) { return is_within(entry.key, key); });
    for (Entry& entry : entries) {
      // One of its numbers is replaced.
      if (entry.value.kind == Literal::Kind::list && key == strf("{}.{}", entry.key, last_name(key)))
        entry.value.kind = Literal::Kind::computed;
    }
  }
  entries.insert(entries.begin(), document().entries.begin(), document().entries.end());
  return entries;
}

bool Config::may_change(const Document& file, const UnseenEffect& effect, const Entry& entry) const {
  const bool is_own = entry.where.file == file.path;
  if ((merged_ && effect.is_merged) || entry.command >= 0 ||
      (is_own && entry.value.begin >= effect.reaches_up_to))
    return false;
  if (!is_own) {
    const bool is_on_base = is_within(effect.path, "_base_") ||
                            (effect.path.empty() && distance_of(entry) > size_t(&file - documents_.data()));
    return is_on_base && reaches(effect, "_base_." + entry.key, entry);
  }
  if (reaches(effect, entry.key, entry)) return true;
  // Once merged, a value goes by the key of whatever it was built into.
  return merged_ && std::ranges::any_of(file.entries, [&](const Entry& written) {
           return written.value.begin == entry.value.begin && reaches(effect, written.key, written);
         });
}

bool Config::can_override(const Entry& entry) const {
  return !is_composed_ || has_item(files_before_main_, entry.where.file);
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
  if (merged_ || settings().syntax != Syntax::python) return;
  merged_ = merged_from(settings_);
  take_entries(merged_entries(*merged_));
}

void Config::take_entries(std::vector<Entry> entries) {
  entries_ = is_script() ? under_script(std::move(entries)) : std::move(entries);
  if (is_composed_) resolve_interpolations(entries_);
  positions_.clear();
  for (size_t i = 0; i < entries_.size(); ++i) {
    const bool is_elsewhere = job_ >= 0 && entries_[i].command >= 0 && entries_[i].command != job_;
    if (!is_elsewhere || !positions_.contains(entries_[i].key)) positions_[entries_[i].key] = i;
  }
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
