#pragma once

#include <string>

#include "base/text.hpp"

namespace plan {

// What `autocast` inside a network does to its layers.
enum class Autocast : uint8_t { as_run, off, float16, bfloat16 };
PLAN_ENUM_NAMES(Autocast, "as-run", "off", "float16", "bfloat16")

// How a layer is run.
struct LayerMode {
  bool no_grad = false;
  Autocast autocast = Autocast::as_run;
};

// Consecutive layers of a graph that belong together. Spans nest, and never cross.
struct Span {
  enum class Kind : uint8_t {
    block,       // A call of one of the description's blocks.
    module,      // A call of the PyTorch module whose path is `name`.
    checkpoint,  // Steps that the network itself recomputes.
  };

  Kind kind = Kind::block;
  std::string name;
  size_t first = 0;  // Half-open.
  size_t last = 0;
  bool reentrant = false;  // Of a checkpoint: which of PyTorch's two forms it has.
  bool positional = true;  // Of a module: it takes no keywords, and gives a tensor or a tuple.

  bool overlaps(const Span& other) const { return first < other.last && other.first < last; }
};

}  // namespace plan
