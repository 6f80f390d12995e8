#pragma once

#include <map>
#include <set>

#include "config/syntax/python/bindings.hpp"
#include "config/syntax/python/sharing.hpp"

// Where a file's variables are read, and where what they hold may be changed out of sight. A dict, a list or
// an object is safe only while each mention of it is one that is known to leave it alone.
namespace plan::python {

class Uses {
 public:
  explicit Uses(const Module& module);

  // With the prefix of the class or function that the variable belongs to. `self.x` counts as the class's x.
  std::string key_of(const std::string& path, const Statement& statement) const;

  // Whether the value that `key` got at `from` may have been used before `to`.
  bool is_read(const std::string& key, size_t from, size_t to) const;

  std::vector<UnseenEffect> effects(const std::set<size_t>& plain_references) const {
    return under_every_name(changes_, stores_, sharings_, plain_references);
  }

 private:
  void note_statement(const Statement& statement);
  void note_mentions(const Statement& statement, Tokens tokens, const std::vector<Target>& targets,
                     const Strings& holders);
  void note_store(const Statement& statement, const std::string& path, size_t offset);
  UnseenEffect effect_of(const Statement& statement, const std::string& key, size_t offset) const;

  const Module& module_;
  std::set<std::string> bound_;
  std::set<std::string> functions_;
  std::map<std::string, std::set<size_t>> reads_;
  std::map<std::string, size_t> first_read_in_function_;
  Sharings sharings_;
  std::vector<UnseenEffect> changes_;
  std::vector<UnseenEffect> stores_;  // The reader follows these, but not through other names.
};

// The keywords of `OBJECT.update(a=1)` or `OBJECT.update({'a': 1})`. Nothing for any other statement.
std::optional<Strings> updated_keys(const Statement& statement);

}  // namespace plan::python
