#pragma once

#include "model/syntax.hpp"
#include "model/tape.hpp"

namespace plan {

struct Call;

// Everything about an operator is in `run`: its shape rule, its weights, what it keeps for backward, its
// temporaries.
struct Operator {
  Signature signature;
  std::function<void(Call&, Tensors& results)>
      run;                  // `results` comes empty, and is reused from call to call.
  bool gives_list = false;  // Otherwise exactly one tensor.
};

const std::map<std::string, Operator, std::less<>>& operators();

enum class WeightRole { trained, frozen, buffer };

// One use of an operator. Arguments are looked up by the names in its signature.
struct Call {
  // Gives the weight "LAYER.suffix", making it at first use.
  using WeightSource = std::function<Tensor(std::string_view suffix, const Layout&, WeightRole)>;

  Tape& tape;
  const Operator& op;
  const std::vector<Value>& arguments;
  const Tensors& live_tensors;  // By their number in the graph.
  const WeightSource& weight_source;

  const Value& value(std::string_view name) const;
  bool has(std::string_view name) const { return !value(name).is_none(); }
  bool flag(std::string_view name) const { return value(name).truth(); }
  int64_t integer(std::string_view name, int64_t least) const;
  Dims per_axis(std::string_view name, int axes, int64_t least) const;  // One number serves for every axis.
  const Tensor& tensor(std::string_view name) const { return live_tensors.at(value(name).tensor().id); }
  Tensor optional_tensor(std::string_view name) const { return has(name) ? tensor(name) : Tensor(); }
  Tensors tensors(std::string_view name) const;
  DType dtype(std::string_view name) const;  // "float" is the precision the run is in.

  // The tensor passed under `name`; or none, if false was; or else a weight of this layer's own.
  Tensor weight(std::string_view name, const Dims& shape, WeightRole role = WeightRole::trained) const;
};

}  // namespace plan
