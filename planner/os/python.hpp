#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace plan {

// The Python the user trains with. Nothing is imported to learn about it.
class PythonEnvironment {
 public:
  // `requested` is --python. When empty: $PLAN_PYTHON, the active virtual environment, then python3 on PATH.
  explicit PythonEnvironment(const std::string& requested);

  const std::string& executable() const { return executable_; }  // Empty when there is none.
  const Strings& package_folders();
  std::optional<std::string> version_of(const std::string& package);

 private:
  std::string executable_;
  std::optional<Strings> package_folders_;
};

// The entries of a folder whose names start with `prefix`, as sorted paths. None when it cannot be read.
Strings entries_starting_with(const std::string& folder, std::string_view prefix);

}  // namespace plan
