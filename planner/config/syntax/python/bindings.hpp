#pragma once

#include "config/syntax/python/statements.hpp"

// What a statement sets. Python's grammar has few ways to bind a name, and all are here.
namespace plan::python {

struct Target {
  std::string path;  // Empty where it is no path, as in `options[name]`.
  Tokens tokens;
  Tokens value;  // Empty where it gets something that is not written out, as a loop's variable does.
  bool is_augmented = false;  // As by `+=`.
  bool is_assigned = false;   // By some form of `=`.
};

std::vector<Target> targets_of(const Statement& statement);

// Those of a function, from its header.
Strings parameters_of(const Statement& header);

}  // namespace plan::python
