#pragma once

#include <unordered_map>

#include "config/syntax/merged.hpp"

namespace plan {

// A trainer's config: one file, and any that it inherits through MMEngine's `_base_` or yacs's `_BASE_`, or
// lists among Hydra's `defaults`. Under a script lies the config that it names.
class Config {
 public:
  static Config load(const std::string& path);
  explicit Config(Document document);

  // Follows a Python file's variables as MMEngine does. One that inherits has had this done.
  void merge();

  const Document& document() const { return documents_.front(); }
  bool is_script() const { return document().syntax == Syntax::shell; }
  // The config that a script names, or else the document itself.
  const Document& settings() const { return documents_[settings_]; }
  bool has_named_config() const { return settings_ != 0; }
  // In a script, the command that names a config or overrides one; null where there is not exactly one.
  const ShellCommand* job_command() const { return job_ < 0 ? nullptr : &document().commands[job_]; }
  bool is_composed() const { return is_composed_; }  // By Hydra.
  // Whether a key that is added to the document would replace this one of another file.
  bool can_override(const Entry& entry) const;
  // Whether an effect in one of the files may reach the entry's value.
  bool may_change(const Document& file, const UnseenEffect& effect, const Entry& entry) const;
  const std::vector<Document>& documents() const { return documents_; }  // The nearest first.
  const Document& document_of(const Entry& entry) const;
  size_t distance_of(const Entry& entry) const { return &document_of(entry) - documents_.data(); }
  bool inherits() const { return inherits_; }
  const Strings& missing_bases() const { return missing_bases_; }
  const Merged* merged() const { return merged_.get(); }

  // What runs: an inherited key is here only if nothing overrides it.
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* entry_at(const std::string& key) const;
  const ShellCommand* command_of(const Entry& entry) const;
  // The same, but for a key of the config that a script names, the command that names it.
  const ShellCommand* command_reading(const Entry& entry) const {
    return entry.command < 0 ? job_command() : command_of(entry);
  }
  // A key as --bind takes it: a flag comes after the script that it is given to.
  std::string key_of(const Entry& entry) const;

 private:
  void load_named_config();
  std::vector<Entry> composed_entries();
  std::vector<Entry> inherited_entries();
  void load_bases(size_t index, int depth);
  std::vector<Entry> under_script(std::vector<Entry> entries) const;
  MergedPointer merged_from(size_t index) const;
  void take_entries(std::vector<Entry> entries);

  std::vector<Document> documents_;
  std::vector<std::vector<size_t>> bases_;  // Of each document, in its own order.
  Strings missing_bases_;
  size_t settings_ = 0;
  int job_ = -1;
  bool is_composed_ = false;
  Strings files_before_main_;
  Strings chosen_groups_;
  bool inherits_ = false;
  MergedPointer merged_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace plan
