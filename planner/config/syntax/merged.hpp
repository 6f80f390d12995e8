#pragma once

#include <memory>

#include "config/syntax/document.hpp"

// The values of a Python config as MMEngine has them once it has run the file and merged it into its bases.
// Variables, comprehensions over one, and assignments into `_base_` are followed. Anything else stays
// computed, since nothing is executed.
namespace plan {

struct Merged;
using MergedPointer = std::shared_ptr<Merged>;

struct Merged {
  struct Part {
    std::string name;  // A key, or a position in a list.
    MergedPointer value;
    std::optional<TextSpan> use;  // Where a variable stands for the value.
    std::string variable;
    bool is_loop_variable = false;  // The value is then the whole list that the loop runs over.
  };

  Literal literal;  // Without items.
  Location where;
  std::vector<Part> parts;    // A comprehension is a list of one: its element.
  std::string loop_variable;  // Of a comprehension.
  bool is_rebuilt = false;    // A list whose text no longer says what it holds.
  bool is_portable = true;    // Its text means the same in another file.

  Part* find(const std::string& name);
  Part* find_path(const std::string& path);
};

// `bases` are the merged values of the files that the document inherits from, in its order.
MergedPointer merged_values(const Document& document, const std::vector<MergedPointer>& bases);

MergedPointer deep_copy(const Merged& value);

// An entry for each key, and for each map or list within a list.
std::vector<Entry> merged_entries(const Merged& root);

// Python source that gives the value in any file. Throws InputError where it depends on a variable.
std::string python_source(const Merged& value, size_t indent = 0);

}  // namespace plan
