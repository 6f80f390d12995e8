#include "model/operator.hpp"

#include "model/ops/common.hpp"

namespace plan {

const std::map<std::string, Operator, std::less<>>& operators() {
  static const ops::Table table = [] {
    ops::Table all;
    for (const auto add :
         {ops::add_attention, ops::add_convolution, ops::add_rearranging, ops::add_deformable,
          ops::add_elementwise, ops::add_indexing, ops::add_losses, ops::add_matrix, ops::add_normalization,
          ops::add_pooling, ops::add_reductions, ops::add_sources, ops::add_views}) {
      add(all);
    }
    return all;
  }();
  return table.entries;
}

const Value& Call::value(std::string_view name) const {
  const std::vector<Parameter>& parameters = op.signature.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == name) return arguments[i];
  }
  throw std::logic_error(strf("{} has no argument {}", op.signature.name, name));
}

int64_t Call::integer(std::string_view name, int64_t least) const { return per_axis(name, 1, least)[0]; }

Dims Call::per_axis(std::string_view name, int axes, int64_t least) const {
  if (!has(name)) throw InputError(strf("the argument '{}' is missing", name));
  const Dims given = value(name).dims();
  if (given.size() != 1 && given.size() != axes) {
    throw ShapeError(strf("'{}' has {} values, but there are {} axes", name, given.size(), axes));
  }
  for (const int64_t number : given) {
    if (number < least) throw ShapeError(strf("'{}' must be at least {}, not {}", name, least, number));
    if (number > limits::kTensorBytes) throw SizeError(strf("'{}' is past the limit of 2^46", name));
  }
  return given.size() == axes ? given : Dims::filled(axes, given[0]);
}

Tensors Call::tensors(std::string_view name) const {
  Tensors result;
  for (const Value& item : value(name).list()) result.push_back(live_tensors.at(item.tensor().id));
  return result;
}

DType Call::dtype(std::string_view name) const {
  const std::string& text = value(name).text();
  return text == "float" ? tape.settings.float_type : parse_enum<DType>("dtype", text);
}

Tensor Call::weight(std::string_view name, const Dims& shape, WeightRole role) const {
  const Value& given = value(name);
  if (given.is_tensor()) {
    if (tensor(name).elements() != shape.product()) {
      throw ShapeError(strf("shape mismatch: '{}' is {}, but the input needs {}", name,
                            format_shape(tensor(name).shape), format_shape(shape)));
    }
    return tensor(name);
  }
  return given.truth() ? weight_source(name, packed(shape, tape.settings.float_type), role) : Tensor();
}

}  // namespace plan
