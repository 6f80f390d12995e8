#pragma once

#include "config/edit.hpp"
#include "model/trainer.hpp"

namespace plan {

// A trainer's config: one file, and any that it inherits through `_base_`.
class Config {
 public:
  static Config load(const std::string& path);
  explicit Config(Document document);

  const Document& document() const { return documents_.front(); }
  const std::vector<Document>& documents() const { return documents_; }
  bool inherits() const { return inherits_; }
  const Strings& missing_bases() const { return missing_bases_; }

  // The entries under one key, from the nearest file that has it. A key may leave off the start of its path.
  // For a flag, words before it say which command is meant, and `all_keys` tell an abbreviation from another
  // flag.
  std::vector<const Entry*> matches(const std::string& key, const Strings& all_keys = {}) const;
  bool is_own(const Entry& entry) const { return entry.where.file == document().path; }
  const Document& document_of(const Entry& entry) const;
  // Every key once, with its value from the nearest file, the furthest file's first.
  std::vector<const Entry*> effective_entries() const;
  const ShellCommand* command_for(const std::string& key) const;
  // The key that only differs from this one in letter case or by a slip, if there is one.
  std::string near_miss(const std::string& key) const;

 private:
  void load_bases(size_t index, int depth);

  std::vector<Document> documents_;  // Nearest first.
  Strings missing_bases_;
  bool inherits_ = false;
};

// The flag itself, or the whole of any other key.
std::string last_word(const std::string& key);

}  // namespace plan
