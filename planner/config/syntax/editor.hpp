#pragma once

#include "config/syntax/change.hpp"
#include "config/syntax/child_config.hpp"
#include "config/syntax/config.hpp"
#include "config/syntax/yaml_additions.hpp"

namespace plan {

// Decides where each new value goes, so that it runs and no other value moves: over the old one, over the
// variable that stood for it, or into a statement that overrides what is inherited. Everything here may throw
// InputError, which then says what cannot be edited.
class Editor {
 public:
  // The result is to be saved at `path`. A config that inherits gets a child, unless that is its own path.
  // `override_form` is how a script overrides its config, as "--set KEY=VALUE"; empty where that is not
  // known.
  Editor(const Config& config, std::string path, bool list_needs_comma, std::string override_form = "");

  void set(const Entry& entry, const Datum& datum);
  // `fields` are the same key of each map in one list, which gets a map for each of `numbers`.
  void set_records(const Entries& fields, const Datum& numbers);
  void add_key(const std::string& key, const Datum& datum);
  // A switch has no datum.
  void add_flag(const ShellCommand& command, const std::string& flag, const std::optional<Datum>& datum);
  void remove_switch(const Entry& entry);

  struct Result {
    Text text;
    bool is_child = false;
  };
  Result finish();

  std::vector<Change> changes;

 private:
  struct Edit {
    const Entry* entry;
    std::vector<Splice> splices;  // In the file that states the value.
    std::string after;            // With its quotes.
  };

  bool is_own(const std::string& file) const { return !makes_child_ && file == config_.document().path; }
  void note(const Entry& entry, const Datum& datum);
  bool moves_nothing_else(const Edit& edit) const;
  void place(const Edit& edit);
  void override_with(const std::string& key, const std::string& source);
  void add_pair(const std::string& key, const std::string& source);
  bool can_override(const Entry& entry) const;

  const Config& config_;
  const std::string path_;
  const bool list_needs_comma_;
  const bool makes_child_;
  const std::string override_form_;

  std::vector<Edit> edits_;
  std::vector<Splice> splices_;
  std::vector<Splice> added_flags_;  // They go after any item that is added to a list at the same place.
  std::vector<Splice> added_pairs_;
  std::optional<PythonOverrides> python_;
  Additions yaml_;
};

}  // namespace plan
