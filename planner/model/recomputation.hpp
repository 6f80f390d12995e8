#pragma once

#include "model/graph.hpp"

// Which spans of a graph can be checkpointed, and what that costs.
namespace plan {

// A span whose activations are dropped in the forward pass, and worked out again in the backward pass.
struct Checkpoint {
  const Span* span = nullptr;
  bool reentrant = false;
  std::vector<int> operands;  // The tensors that it reads and does not make.
};

class Recomputation {
 public:
  // `reentrant` is the form that chosen blocks get. The graph must outlive this.
  Recomputation(const Graph& graph, bool reentrant);

  // Why PyTorch cannot checkpoint this block or module; null if it can.
  const char* objection(const Span& span) const;
  // The graph's own checkpoints, and the outermost blocks that have no objection and one of these names, in
  // which '*' stands for any text. They are in the order they start, the outer first.
  std::vector<Checkpoint> checkpoints(const Strings& names) const;

  double arithmetic(const Span& span) const {
    return arithmetic_before_[span.last] - arithmetic_before_[span.first];
  }
  double total_arithmetic() const { return arithmetic_before_.back(); }
  bool updates_statistics(const Span& span) const;

 private:
  std::vector<int> operands_of(const Span& span) const;

  const Graph& graph_;
  bool reentrant_;
  std::vector<double> arithmetic_before_;    // By node, and one more.
  std::vector<size_t> checkpointed_before_;  // Likewise: the nodes that the graph itself recomputes.
  std::vector<bool> needs_grad_;             // By tensor.
  std::map<int, size_t> last_overwritten_;   // From a storage to a node.
};

bool names_modules(const Graph& graph);
bool starts_earlier(const Span* a, const Span* b);  // For spans of one graph. The outer comes first.
bool is_named_by(const std::string& pattern, const Span& span);

// The same as Recomputation::checkpoints, but quick where there are none.
std::vector<Checkpoint> checkpoints_of(const Graph& graph, const Strings& names, bool reentrant);

}  // namespace plan
