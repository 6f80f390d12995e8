#pragma once

#include <unordered_map>

#include "config/syntax/merged.hpp"

namespace plan {

// A trainer's config: one file, and any that it inherits through MMEngine's `_base_` or yacs's `_BASE_`.
class Config {
 public:
  static Config load(const std::string& path);
  explicit Config(Document document);

  // Follows a Python file's variables as MMEngine does. One that inherits has had this done.
  void merge();

  const Document& document() const { return documents_.front(); }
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
  // A key as --bind takes it: a flag comes after the script that it is given to.
  std::string key_of(const Entry& entry) const;

 private:
  void load_bases(size_t index, int depth);
  MergedPointer merged_from(size_t index) const;
  void take_entries(std::vector<Entry> entries);

  std::vector<Document> documents_;
  std::vector<std::vector<size_t>> bases_;  // Of each document, in its own order.
  Strings missing_bases_;
  bool inherits_ = false;
  MergedPointer merged_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace plan
