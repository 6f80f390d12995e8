#pragma once

#include "answer/answer.hpp"

namespace plan {

struct ModuleTotal {
  std::string name;
  int64_t layer_count = 0;
  Bytes activation_bytes = 0;
  Bytes largest_workspace_bytes = 0;
  double share = 0;  // Of the whole network's activations.
};

// The parts of one module, the largest first. Past the first dozen, the rest are summed as one.
struct ModuleParts {
  std::string module;  // Empty for the network itself.
  std::vector<ModuleTotal> parts;
};

// Groups layers by the dotted parts of their names: the network's own modules, and then the parts of any
// module that has over half of the activations.
std::vector<ModuleParts> totals_by_module(const std::vector<LayerMemory>& layers);

}  // namespace plan
