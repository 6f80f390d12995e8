#include "model/graph.hpp"

#include <set>
#include <utility>

#include "model/calls.hpp"
#include "model/interpreter.hpp"

namespace plan {
namespace {

// Runs each operator once, without gradients, to learn its shapes and weights, and lists it in the graph.
class GraphRecorder : public LayerSink {
 public:
  Value apply(const Operator& op, std::vector<Value> arguments, std::string name, LayerMode mode) override {
    if (++layer_count_ > limits::kLayers) {
      throw InputError(strf("the network is past the limit of {} layers", format_count(limits::kLayers)));
    }
    Node node{.op = &op, .name = std::move(name), .mode = mode};
    const Call::WeightSource source = [&](std::string_view suffix, const Layout& layout, WeightRole role) {
      node.weights.push_back(
          weight_number(suffix.empty() ? node.name : strf("{}.{}", node.name, suffix), layout, role));
      return weights_[node.weights.back()];
    };
    Call call{tape_, op, arguments, tensors_, source};
    results_.clear();
    const size_t storages_before = tape_.trace.storages.size();
    tape_.operations = 0;
    op.run(call, results_);
    note_effects(call, storages_before, node);
    node.arguments.reserve(arguments.size());
    for (const Value& argument : arguments) {
      node.arguments.push_back(argument.unheld());
      operand_count_ += argument.item_count();
    }
    operand_count_ += std::ssize(results_);
    if (operand_count_ > limits::kEvaluationSteps ||
        tensors_.size() + results_.size() > 4 * size_t{limits::kLayers}) {
      throw InputError(
          strf("the network is past the limit of {} tensors", format_count(4 * int64_t{limits::kLayers})));
    }
    graph.nodes.push_back(std::move(node));
    if (!op.gives_list) return hold(std::move(results_.at(0)));
    Value::List values;
    for (Tensor& result : results_) values.push_back(hold(std::move(result)));
    return Value(std::move(values));
  }

  const Layout& layout(const TensorRef& tensor) const override { return tensors_.at(tensor.id); }

  size_t layer_count() const override { return graph.nodes.size(); }

  void add_span(Span span) override {
    span.last = graph.nodes.size();
    if (span.last == span.first) return;
    if (std::ssize(graph.spans) == limits::kLayers)
      throw InputError(strf("the network is past the limit of {} blocks", format_count(limits::kLayers)));
    graph.spans.push_back(std::move(span));
  }

  void without_layers(const std::function<void()>& action) override {
    const size_t nodes = graph.nodes.size();
    const size_t spans = graph.spans.size();
    action();
    graph.nodes.resize(nodes);
    graph.spans.resize(spans);
  }

  Graph graph;

 private:
  void note_effects(const Call& call, size_t storages_before, Node& node) const {
    const std::vector<Parameter>& parameters = call.op.signature.parameters;
    const auto is_switch = [](const Parameter& parameter) { return parameter.name == "inplace"; };
    node.overwrites = std::any_of(parameters.begin(), parameters.end(), is_switch) && call.flag("inplace");
    node.arithmetic = tape_.operations;
    if (node.arithmetic > 0 || results_.empty()) return;
    const auto storage = static_cast<size_t>(results_[0].storage->id);
    const bool is_new =
        storage >= storages_before && tape_.trace.storages[storage].category != Category::weights;
    if (is_new || node.overwrites) node.arithmetic = static_cast<double>(results_[0].elements());
  }

  // As the next output of the last node.
  Value hold(Tensor tensor) {
    const auto id = static_cast<int>(tensors_.size());
    graph.nodes.back().outputs.push_back(id);
    graph.storages.push_back(tensor.storage->id);
    graph.is_weight.push_back(tape_.trace.storages[tensor.storage->id].category == Category::weights);
    tensors_.push_back(std::move(tensor));
    return Value(TensorRef{id, std::shared_ptr<void>(this, [this, id](void* /*unused*/) {
                             tensors_[id] = {};
                             if (!graph.nodes.empty()) graph.nodes.back().releases.push_back(id);
                           })});
  }

  int weight_number(const std::string& name, const Layout& layout, WeightRole role) {
    const auto [entry, added] = weight_numbers_.try_emplace(name, graph.weights.size());
    if (added) {
      if (std::ssize(graph.weights) == limits::kWeights) {
        throw InputError(
            strf("the network is past the limit of {} weight tensors", format_count(limits::kWeights)));
      }
      graph.weights.push_back({name, layout, role});
      weights_.push_back(tape_.allocate(layout, Category::weights));
    } else if (const Dims& first = graph.weights[entry->second].layout.shape; first != layout.shape) {
      throw ShapeError(strf("shape mismatch: the shared weight {} is {}, but here it would be {}",
                            in_quotes(name), format_shape(first), format_shape(layout.shape)));
    }
    return entry->second;
  }

  Tape tape_{TapeSettings{}};
  Tensors tensors_;
  Tensors results_;
  Tensors weights_;
  std::pmr::unordered_map<std::string, int> weight_numbers_{&tape_.arena};
  int layer_count_ = 0;
  int64_t operand_count_ = 0;
};

void add_feeds(const std::vector<Block>& formulas, bool targets, Interpreter& interpreter,
               GraphRecorder& recorder) {
  for (const Block& formula : formulas) {
    recorder.without_layers([&] {
      const Value value = interpreter.run(formula);
      if (!value.is_tensor() || recorder.layout(value.tensor()).rank() == 0) {
        throw InputError(formula.where, "write this like tensor([batch, 3, height, width])");
      }
      const Layout& layout = recorder.layout(value.tensor());
      recorder.graph.feeds.push_back({value.tensor().id, packed(layout.shape, layout.dtype), targets});
      interpreter.globals[formula.signature.name] = value;
    });
  }
}

void set_size_variables(const GraphRequest& request, Interpreter& interpreter) {
  const Size image = request.image.value_or(request.input);
  interpreter.globals.insert({{"batch", Value(request.batch)},
                              {"height", Value(request.input.height)},
                              {"width", Value(request.input.width)},
                              {"image_height", Value(image.height)},
                              {"image_width", Value(image.width)},
                              {"testing", Value(request.testing)},
                              {"multi_scale", Value(request.multi_scale)},
                              {"in_autocast", Value(request.in_autocast)}});
  // A parameter of this name comes first, as a ResNet's does.
  if (request.input.is_volume()) interpreter.globals.insert({"depth", Value(request.input.depth)});
}

Value tensors_from(Interpreter& interpreter, const Block& section) {
  Value result = interpreter.run(section);
  if (result.tensor_ids().empty()) {
    throw InputError(section.where,
                     strf("'{}' must end by returning a tensor, as in '- return x'", section.signature.name));
  }
  return result;
}

Value gathered(const Value& value, const GraphRequest& request, GraphRecorder& recorder) {
  if (value.is_tensor()) {
    return recorder.apply(operators().at("gather_replicas"),
                          {value, Value(request.batch), Value(request.loss_batch.value_or(request.batch))},
                          "gather", {});
  }
  if (!value.is_list()) return value;
  Value::List items;
  for (const Value& item : value.list()) items.push_back(gathered(item, request, recorder));
  return Value(std::move(items));
}

void release_at_last_use(Graph& graph) {
  std::set<int> needed_later(graph.outputs.begin(), graph.outputs.end());
  needed_later.insert(graph.losses.begin(), graph.losses.end());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::vector<int> touched = node->outputs;
    for (const Value& argument : node->arguments) {
      for (const int id : argument.tensor_ids()) touched.push_back(id);
    }
    node->releases.clear();
    for (const int id : touched) {
      if (needed_later.insert(id).second) node->releases.push_back(id);
    }
  }
}

}  // namespace

int64_t Graph::parameter_count() const {
  int64_t count = 0;
  for (const Weight& weight : weights)
    count += weight.role == WeightRole::buffer ? 0 : weight.layout.elements();
  return count;
}

const Strings& size_variables() {
  static const Strings names = {"batch",       "height",  "width",   "image_height",
                                "image_width", "testing", "outputs", "scale"};
  return names;
}

Graph build_graph(const Model& model, const GraphRequest& request) {
  const Description& description = *model.description;
  GraphRecorder recorder;
  Graph& graph = recorder.graph;
  Interpreter interpreter(description, model.parameters, &recorder);
  set_size_variables(request, interpreter);
  add_feeds(description.inputs, false, interpreter, recorder);
  const bool has_loss = !request.testing && request.with_loss && description.loss;
  if (has_loss && !request.loss_batch) add_feeds(description.targets, true, interpreter, recorder);
  if (description.weights) interpreter.run_into_globals(*description.weights);

  const std::optional<Block>& network =
      request.testing && description.test ? description.test : description.network;
  Value outputs = tensors_from(interpreter, network.value());
  graph.loss_start = graph.nodes.size();
  Value losses;
  if (has_loss) {
    if (request.loss_batch) {
      outputs = gathered(outputs, request, recorder);
      interpreter.globals["batch"] = Value(*request.loss_batch);
      add_feeds(description.targets, true, interpreter, recorder);
    }
    interpreter.globals["outputs"] = outputs;
    losses = tensors_from(interpreter, description.loss.value());
  }
  graph.outputs = outputs.tensor_ids();
  graph.losses = losses.tensor_ids();
  if (request.frees_at_last_use) release_at_last_use(graph);
  return std::exchange(graph, {});  // What is still held is released into the empty graph.
}

std::shared_ptr<const Graph> shared_graph(const Model& model, const GraphRequest& request) {
  constexpr size_t kMostKept = 8;
  auto& entries = model.recent_graphs->entries;
  const auto known =
      std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.first == request; });
  if (known != entries.end()) {
    std::rotate(known, known + 1, entries.end());
  } else {
    entries.emplace_back(request, std::make_shared<const Graph>(build_graph(model, request)));
    if (entries.size() > kMostKept) entries.erase(entries.begin());
  }
  return entries.back().second;
}

std::vector<Dims> input_shapes(const Model& model, const GraphRequest& request) {
  GraphRecorder recorder;
  Interpreter interpreter(*model.description, model.parameters, &recorder);
  set_size_variables(request, interpreter);
  add_feeds(model.description->inputs, false, interpreter, recorder);
  std::vector<Dims> shapes;
  for (const Feed& feed : recorder.graph.feeds) shapes.push_back(feed.layout.shape);
  return shapes;
}

bool takes_images(const Model& model) {
  const Size usual = model.trainer.training.input;
  const std::vector<Dims> shapes = input_shapes(model, {.input = usual});
  constexpr int kRankOfImages = 4;
  return std::ranges::any_of(shapes, [](const Dims& shape) { return shape.size() >= kRankOfImages; }) ||
         shapes != input_shapes(model, {.input = {2 * usual.height, 2 * usual.width, 2 * usual.depth}});
}

Value evaluate_formula(const Model& model, const Block& formula, const Variables& extra) {
  check_calls(*model.description, formula);
  Interpreter interpreter(*model.description, model.parameters, nullptr);
  interpreter.globals.insert(extra.begin(), extra.end());
  return interpreter.run(formula);
}

}  // namespace plan
