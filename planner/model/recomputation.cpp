#include "model/recomputation.hpp"

#include <set>

namespace plan {
namespace {

bool is_checkpoint(const Span& span) { return span.kind == Span::Kind::checkpoint; }

std::vector<int> tensors_read_by(const Node& node) {
  std::vector<int> ids;
  for (const Value& argument : node.arguments) {
    if (argument.is_tensor()) ids.push_back(argument.tensor().id);
    if (!argument.is_list()) continue;
    for (const int id : argument.tensor_ids()) ids.push_back(id);
  }
  return ids;
}

}  // namespace

Recomputation::Recomputation(const Graph& graph, bool reentrant)
    : graph_(graph),
      reentrant_(reentrant),
      arithmetic_before_{0},
      checkpointed_before_{0},
      needs_grad_(reentrant ? graph.storages.size() : 0) {
  std::vector<bool> checkpointed(graph.nodes.size());
  for (const Span& span : graph.spans) {
    for (size_t index = span.first; index < span.last && is_checkpoint(span); ++index)
      checkpointed[index] = true;
  }
  const auto is_trained = [&](int weight) { return graph.weights[weight].role == WeightRole::trained; };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    arithmetic_before_.push_back(arithmetic_before_.back() + node.arithmetic);
    checkpointed_before_.push_back(checkpointed_before_.back() + (checkpointed[index] ? 1 : 0));
    if (node.overwrites) last_overwritten_[graph.storages[node.outputs[0]]] = index;
    const std::string& op = node.op->signature.name;
    if (!reentrant || node.mode.no_grad || op == "detach" || op == "tensor" || op == "compare") continue;
    const std::vector<int> read = tensors_read_by(node);
    const bool flows = std::any_of(node.weights.begin(), node.weights.end(), is_trained) ||
                       std::any_of(read.begin(), read.end(), [&](int id) { return needs_grad_[id]; });
    for (const int id : node.outputs) needs_grad_[id] = flows;
  }
}

std::vector<int> Recomputation::operands_of(const Span& span) const {
  std::set<int> known;
  std::vector<int> operands;
  for (size_t index = span.first; index < span.last; ++index) {
    const Node& node = graph_.nodes[index];
    for (const int id : tensors_read_by(node)) {
      if (known.insert(id).second) operands.push_back(id);
    }
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  return operands;
}

const char* Recomputation::objection(const Span& span) const {
  if (checkpointed_before_[span.last] > checkpointed_before_[span.first])
    return "the network already recomputes all or part of it";
  bool has_trained_input = false;
  for (const int id : operands_of(span)) {
    const auto overwritten = last_overwritten_.find(graph_.storages[id]);
    if (overwritten != last_overwritten_.end() && overwritten->second >= span.first)
      return "its input is overwritten in place, so it could not run a second time";
    has_trained_input = has_trained_input || (reentrant_ && needs_grad_[id] && !graph_.is_weight[id]);
  }
  if (!reentrant_) return nullptr;
  if (!span.positional) return "the reentrant form takes no keywords, and gives back only tensors";
  return has_trained_input ? nullptr
                           : "none of its inputs needs a gradient, so the reentrant form would not train it";
}

std::vector<Checkpoint> Recomputation::checkpoints(const Strings& names) const {
  const std::set<std::string_view> exact(names.begin(), names.end());
  Strings patterns = names;
  std::erase_if(patterns, [](const std::string& name) { return !has_text(name, "*"); });
  std::vector<const Span*> named;
  std::set<std::string_view>
      refused;  // A module that is called twice is wrapped for both calls, or for neither.
  for (const Span& span : graph_.spans) {
    if (is_checkpoint(span) || exact.contains(span.name) || fits_any(patterns, span.name)) {
      named.push_back(&span);
      if (!is_checkpoint(span) && objection(span) != nullptr) refused.insert(span.name);
    }
  }
  std::sort(named.begin(), named.end(), starts_earlier);
  std::vector<Checkpoint> chosen;
  size_t covered = 0;
  for (const Span* span : named) {
    const bool is_own = is_checkpoint(*span);
    if (!is_own && (span->first < covered || refused.contains(span->name))) continue;
    if (!is_own) covered = span->last;
    chosen.push_back(
        {.span = span, .reentrant = is_own ? span->reentrant : reentrant_, .operands = operands_of(*span)});
  }
  return chosen;
}

bool Recomputation::updates_statistics(const Span& span) const {
  for (size_t index = span.first; index < span.last; ++index) {
    const Node& node = graph_.nodes[index];
    if (node.op->signature.name == "batch_norm" && !node.arguments[1].truth()) return true;
  }
  return false;
}

bool names_modules(const Graph& graph) {
  return std::any_of(graph.spans.begin(), graph.spans.end(),
                     [](const Span& span) { return span.kind == Span::Kind::module; });
}

bool starts_earlier(const Span* a, const Span* b) {
  return a->first != b->first ? a->first < b->first : a > b;
}

bool is_named_by(const std::string& pattern, const Span& span) {
  return span.name == pattern || (has_text(pattern, "*") && fits_pattern(pattern, span.name));
}

std::vector<Checkpoint> checkpoints_of(const Graph& graph, const Strings& names, bool reentrant) {
  if (names.empty() && std::none_of(graph.spans.begin(), graph.spans.end(), is_checkpoint)) return {};
  return Recomputation(graph, reentrant).checkpoints(names);
}

}  // namespace plan
