#pragma once

#include "config/syntax/merged.hpp"

namespace plan {

// Values that override those of a merged Python config, and the statements that say so. MMEngine merges dicts
// but replaces lists, so a value inside a list takes the whole list along.
class PythonOverrides {
 public:
  explicit PythonOverrides(const Merged& inherited);

  void set(const std::string& key, const std::string& source);
  // The list at `key` gets one map for each of `sources`, made from those that it has.
  void set_records(const std::string& key, const std::string& field, const Strings& sources);

  // For the end of a file whose own variables are `own`. Throws InputError.
  std::string statements(const Merged& own) const;

 private:
  void restate(const std::string& key, const MergedPointer& value);

  MergedPointer values_;
  Merged overrides_;
};

// The line with which a child saved at `child_path` inherits from `parent`.
std::string base_line(const Document& parent, const std::string& child_path);

}  // namespace plan
