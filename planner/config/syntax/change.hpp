#pragma once

#include "base/error.hpp"

namespace plan {

// One value of a config, as it was and as it becomes.
struct Change {
  std::string key;
  std::string before;
  std::string after;
  Location where;
};

}  // namespace plan
