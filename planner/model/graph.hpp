#pragma once

#include "model/description.hpp"
#include "model/operator.hpp"
#include "model/span.hpp"

namespace plan {

struct Weight {
  std::string name;
  Layout layout;
  WeightRole role = WeightRole::trained;
};

struct Node {
  const Operator* op = nullptr;
  std::string name;
  std::vector<Value> arguments;  // In the order of the operator's signature.
  std::vector<int> outputs;
  std::vector<int> weights;   // In the order the operator asks for them.
  std::vector<int> releases;  // Tensors that the program lets go of once this has run.
  LayerMode mode;
  double arithmetic = 0;    // Two for each multiply-add of a product; else one for each value written.
  bool overwrites = false;  // Its result takes the place of an operand.
};

// An input or a target.
struct Feed {
  int id = 0;
  Layout layout;
  bool is_target = false;
};

// The operators of one pass at one batch and size, in the order they run. Tensors are numbered.
struct Graph {
  std::vector<Weight> weights;
  std::vector<Feed> feeds;
  std::vector<Node> nodes;
  std::vector<Span> spans;      // In the order they end, so an inner one comes first.
  std::vector<int> storages;    // By tensor; views of one another have the same number.
  std::vector<bool> is_weight;  // Likewise: it is a weight or a buffer, or a view of one.
  size_t loss_start = 0;        // The nodes from here on are the loss.
  std::vector<int> outputs;     // Of the network.
  std::vector<int> losses;  // The first is differentiated; the rest go back to the loop. None without a loss.

  int64_t parameter_count() const;
};

struct GraphRequest {
  int64_t batch = 1;
  Size input;
  bool testing = false;
  std::optional<Size> image;  // What test results are resized to; the input's size when not given.
  bool multi_scale = false;   // The pass is one of several that are merged.
  bool with_loss = true;
  std::optional<int64_t> loss_batch;  // Outputs are gathered to this batch before the loss.
  bool frees_at_last_use = false;
  bool in_autocast = false;

  bool operator==(const GraphRequest&) const = default;
};

struct RecentGraphs {
  std::vector<std::pair<GraphRequest, std::shared_ptr<const Graph>>> entries;  // The last used comes last.
};

// The variables that plan sets for every description.
const Strings& size_variables();

// Throws InputError with the file and line; ShapeError where tensors disagree.
Graph build_graph(const Model& model, const GraphRequest& request);

// The same, but searches ask for one graph several times, so the last few are kept.
std::shared_ptr<const Graph> shared_graph(const Model& model, const GraphRequest& request);

// The shape of each input, without running the network.
std::vector<Dims> input_shapes(const Model& model, const GraphRequest& request);
// Or anything else that has a size, as a volume or a signal does. A table of features has none.
bool takes_images(const Model& model);

// For formulas that make no tensor.
Value evaluate_formula(const Model& model, const Block& formula, const Variables& extra);

}  // namespace plan
