#include "model/trace.hpp"

namespace plan {

std::array<Bytes, 3> CudnnOperation::operand_bytes() const {
  const auto bytes = [&](const Dims& shape) {
    return checked_mul((is_convolution() ? shape : input).product(), element_bytes(dtype));
  };
  return {bytes(input), bytes(filter), bytes(output)};
}

std::string CudnnOperation::key() const {
  std::string text =
      strf("{} {} {} {}", name_of(kind), name_of(dtype), channels_last ? "nhwc" : "nchw", join(input, "x"));
  if (!is_convolution()) return text;
  return text + strf(" filter={} stride={} padding={} dilation={}{}{}", join(filter, "x"), join(stride, "x"),
                     join(padding, "x"), join(dilation, "x"), tf32 ? " tf32" : "",
                     deterministic ? " deterministic" : "");
}

size_t CudnnOperationHash::operator()(const CudnnOperation& operation) const {
  auto hash = static_cast<size_t>(operation.kind);
  for (const Dims* dims : {&operation.input, &operation.filter, &operation.stride, &operation.dilation}) {
    for (const int64_t value : *dims) hash = hash * 1000003 + static_cast<size_t>(value);
  }
  return hash;
}

}  // namespace plan
