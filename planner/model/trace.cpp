#include "model/trace.hpp"

namespace plan {

std::array<Bytes, 3> Problem::operand_bytes() const {
  const auto bytes = [&](const Dims& shape) {
    return checked_mul((is_convolution() ? shape : input).product(), element_bytes(dtype));
  };
  return {bytes(input), bytes(filter), bytes(output)};
}

std::string Problem::key() const {
  std::string text =
      strf("{} {} {} {}", name_of(kind), name_of(dtype), channels_last ? "nhwc" : "nchw", join(input, "x"));
  if (!is_convolution()) return text;
  return text + strf(" filter={} stride={} padding={} dilation={}{}", join(filter, "x"), join(stride, "x"),
                     join(padding, "x"), join(dilation, "x"), tf32 ? " tf32" : "");
}

size_t ProblemHash::operator()(const Problem& problem) const {
  auto hash = static_cast<size_t>(problem.kind);
  for (const Dims* dims : {&problem.input, &problem.filter, &problem.stride, &problem.dilation}) {
    for (const int64_t value : *dims) hash = hash * 1000003 + static_cast<size_t>(value);
  }
  return hash;
}

}  // namespace plan
