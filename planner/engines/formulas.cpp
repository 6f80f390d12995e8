// Workspace without cuDNN. The backward directions reuse the forward formulas: a traced ResNet-50 step on a
// V100 shows the same non-fused Winograd size in all three.
#include <bit>

#include "engines/engines.hpp"

namespace plan {
namespace {

// Such a workspace fits on no card, so its exact size does not matter.
Bytes capped_product(std::initializer_list<int64_t> factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= static_cast<double>(factor);
  return static_cast<Bytes>(std::min(product, static_cast<double>(limits::kTensorBytes)));
}

int64_t map_elements(const Dims& shape) { return shape.range(2, shape.size()).product(); }

bool is_plain_2d(const CudnnOperation& p) {
  return p.input.size() == 4 && p.groups() == 1 && p.stride.product() == 1 && p.dilation.product() == 1;
}

int64_t transform_side(const CudnnOperation& p) {
  const int64_t side = std::max(p.input[2] + 2 * p.padding[0], p.input[3] + 2 * p.padding[1]);
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(side, 16))));
}

}  // namespace

namespace cudnn7 {

Bytes precomputed_gemm_bytes(const CudnnOperation& p) { return 6 * map_elements(p.output) + 8; }

Bytes im2col_bytes(const CudnnOperation& p) {
  return capped_product(
      {element_bytes(p.dtype), p.input[0], p.filter[1], map_elements(p.filter), map_elements(p.output)});
}

// Transformed filters.
Bytes winograd_bytes(const CudnnOperation& p) {
  return capped_product({100, p.filter[0], p.filter[1]}) + 4 * p.filter[0];
}

// Filters, input and output as 6x6 tiles, each tile covering 4x4 outputs.
Bytes nonfused_winograd_bytes(const CudnnOperation& p) {
  const Bytes tile = 36 * element_bytes(p.dtype);
  return capped_product({tile, p.filter[0], p.filter[1]}) +
         capped_product({tile, p.input[0], p.filter[0] + p.filter[1], ceil_div(p.output[2], 4),
                         ceil_div(p.output[3], 4)});
}

// Two copies of the spectra of the inputs and filters, or of the outputs if that is more, and one of the
// filters.
Bytes fft_bytes(const CudnnOperation& p) {
  const int64_t side = transform_side(p);
  const int64_t spectra =
      std::max(capped_product({p.filter[1], p.filter[0] + p.input[0]}), p.input[0] * p.filter[0]);
  return capped_product({2, spectra, side, side / 2 + 1, 8}) + 4 * p.filter.product();
}

}  // namespace cudnn7

Engines estimate_engines(const CudnnOperation& operation, const Card& card, CudnnApi api) {
  constexpr int64_t kLargestTransform = 256;  // cuDNN's manual, for the FFT algorithm.
  Engines engines;
  const auto add = [&](int id, Bytes bytes, bool rarely_wins = false, bool fourier = false) {
    engines.list.push_back({.id = id,
                            .position = static_cast<int>(engines.list.size()),
                            .workspace_bytes = std::min(bytes, limits::kTensorBytes),
                            .fourier = fourier,
                            .rarely_wins = rarely_wins});
  };
  if (operation.is_convolution()) {
    const bool tensor_cores =
        is_half(operation.dtype) ? card.capability >= 70 : operation.tf32 && card.capability >= 80;
    const bool winograd = is_plain_2d(operation) && operation.filter[2] == 3 && operation.filter[3] == 3;
    const bool wgrad = operation.kind == CudnnOperation::Kind::wgrad;
    const auto [input, filter, output] = operation.operand_bytes();
    // Tensor cores work in NHWC, so the other layout is converted in the workspace.
    if (tensor_cores && !operation.channels_last) add(1, input + filter + output);
    // Only the non-fused Winograd exists for the weight gradient.
    if (winograd && !tensor_cores)
      add(wgrad ? 7 : 6, (wgrad ? cudnn7::nonfused_winograd_bytes : cudnn7::winograd_bytes)(operation));
    add(1, cudnn7::precomputed_gemm_bytes(operation) + (wgrad ? filter : 0));
    if (winograd && (tensor_cores || !wgrad)) add(7, cudnn7::nonfused_winograd_bytes(operation));
    if (operation.kind == CudnnOperation::Kind::forward) add(2, cudnn7::im2col_bytes(operation), true);
    if (api != CudnnApi::engines && is_plain_2d(operation) &&
        transform_side(operation) <= kLargestTransform) {
      add(4, cudnn7::fft_bytes(operation), true, true);
    }
  }
  add(0, 0);
  return engines;
}

}  // namespace plan
