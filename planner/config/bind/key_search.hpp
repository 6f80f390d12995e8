#pragma once

#include "config/syntax/config.hpp"
#include "model/trainer/config_rule.hpp"

// Finding a trainer's keys in a config.
namespace plan {

// A literal without its brackets and spaces, and with numbers in one spelling.
std::string plain_text(const Literal& literal);

// Both arguments must outlive it.
class KeySearch {
 public:
  KeySearch(const Config& config, const ConfigRule& rule) : config_(config), rule_(rule) {}

  // Nothing where the key's conditions do not hold.
  Entries matches(const Key& key) const;
  Entries matches(const std::string& path) const { return matches(Key{.path = path}); }
  // `condition` is a key that must be there and not be off, or "KEY is CHOICES".
  bool holds(const std::string& condition) const;
  bool applies(const Key& key) const;
  // The commands that the words before a flag pick.
  std::vector<const ShellCommand*> commands_for(const std::string& key) const;

 private:
  Entries in_commands(const Key& key) const;
  Entries at_path(const Key& key) const;
  bool abbreviates(const Entry& entry, const Key& key) const;

  const Config& config_;
  const ConfigRule& rule_;
};

}  // namespace plan
