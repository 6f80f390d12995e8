#include "model/work.hpp"

namespace plan {
namespace {

// Forward reads its input for the statistics, and again to write the result. Backward does the same with the
// input and the gradient.
Kernel batch_norm_kernel(const CudnnOperation& norm) {
  const double sweeps = norm.kind == CudnnOperation::Kind::norm_forward ? 3 : 5;
  return {.kind = norm.channels_last ? Kernel::Kind::batch_norm_last : Kernel::Kind::batch_norm,
          .dtype = norm.dtype,
          .traffic_bytes = sweeps * to_double(norm.operand_bytes()[0])};
}

Kernel::Kind kind_of_convolution(const CudnnOperation& conv) {
  if (conv.groups() > 1 && conv.filter[1] > 1) return Kernel::Kind::grouped;
  if (conv.groups() > 1)
    return conv.channels_last && conv.dtype == DType::float32 ? Kernel::Kind::depthwise_last
                                                              : Kernel::Kind::depthwise;
  const bool is_small_and_dense = conv.filter.range(2, conv.filter.size()) == Dims{3, 3} &&
                                  conv.stride.product() == 1 && conv.dilation.product() == 1;
  return is_small_and_dense ? Kernel::Kind::winograd : Kernel::Kind::convolution;
}

// A 1x1 filter of stride 1 is a product for each image as it lies, but its gradient sums across the images.
bool is_product_as_it_lies(const CudnnOperation& conv) {
  return conv.kind != CudnnOperation::Kind::wgrad && conv.stride.product() == 1 &&
         conv.filter.range(2, conv.filter.size()).product() == 1;
}

}  // namespace

// Each gradient takes the same multiplications as the layer itself.
Kernel kernel_of(const CudnnOperation& operation) {
  if (!operation.is_convolution()) return batch_norm_kernel(operation);
  const auto [input_bytes, filter_bytes, output_bytes] = operation.operand_bytes();
  const int64_t depth = operation.filter.range(1, operation.filter.size()).product();
  return {.kind = kind_of_convolution(operation),
          .dtype = operation.dtype,
          .may_use_tf32 = operation.tf32,
          .needs_turning = !operation.channels_last && !is_product_as_it_lies(operation),
          .operations = 2 * to_double(operation.output.product()) * to_double(depth),
          .traffic_bytes = to_double(input_bytes) + to_double(filter_bytes) + to_double(output_bytes),
          .width = to_double(std::min(operation.filter[1], operation.filter[0] / operation.groups())),
          .results = to_double(operation.output.product())};
}

Kernel product_kernel(const ProductShape& shape, DType dtype, bool may_use_tf32) {
  const double count = to_double(shape.count);
  const double rows = to_double(shape.rows);
  const double depth = to_double(shape.depth);
  const double columns = to_double(shape.columns);
  return {.kind = Kernel::Kind::product,
          .dtype = dtype,
          .may_use_tf32 = may_use_tf32,
          .operations = 2 * count * rows * depth * columns,
          .traffic_bytes =
              count * (rows * depth + depth * columns + rows * columns) * to_double(element_bytes(dtype)),
          .width = std::max(std::min({rows, depth, columns}), 1.0),
          // Where they are few and long, cuBLAS cuts the sums up.
          .results = std::max(count * std::max({rows * columns, rows * depth, depth * columns}), 1.0)};
}

// Forward has the scores and their product with the values. Backward works the scores out again, and has two
// gradients for each of the two products.
Kernel attention_kernel(const Dims& query, const Dims& value, DType dtype, bool is_backward) {
  const double heads = to_double(query[0]) * to_double(query[1]);
  const double key_width = to_double(query[3]);
  const double value_width = to_double(value[3]);
  const double depth = is_backward ? 3 * key_width + 2 * value_width : key_width + value_width;
  const double elements = heads * to_double(query[2] + value[2]) * (key_width + value_width);
  return {.kind = Kernel::Kind::attention,
          .dtype = dtype,
          .operations = 2 * heads * to_double(query[2]) * to_double(value[2]) * depth,
          .traffic_bytes = (is_backward ? 2 : 1) * elements * to_double(element_bytes(dtype)),
          .width = std::max(key_width, 1.0),
          .results = std::max(elements, 1.0)};
}

}  // namespace plan
