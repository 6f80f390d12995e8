#include "schedule/framework.hpp"

#include <array>

#include "base/text.hpp"

namespace plan {
namespace {

using Family = Framework::Family;

struct Change {
  int major;
  int minor;
  void (*before)(Behaviours&);  // How releases before this one differ.
};

// Newest first. The eager kernel sizes are contexts from public out-of-memory logs, less the lazy figure for
// that card.
constexpr auto kPytorchChanges = std::to_array<Change>({
    {2, 10,
     [](Behaviours& b) {
       b.reads_alloc_conf = false;
       b.avoids_volume_engine_forward = b.avoids_volume_engine_dgrad = false;
     }},
    {2, 9,
     [](Behaviours& b) {
       b.lt_workspace = Behaviours::LtWorkspace::each_call;
       b.fused_rms_norm = false;
     }},
    // Its builds come with a cuDNN from 9.3 on, which has 64-bit indices.
    {2, 7, [](Behaviours& b) { b.convolution_limit = Behaviours::ConvolutionLimit::image; }},
    {2, 5, [](Behaviours& b) { b.widens_plain_attention = false; }},
    {2, 4, [](Behaviours& b) { b.upsample_autocasts_to_float = false; }},  // pytorch#121324.
    {2, 3, [](Behaviours& b) { b.fuses_sgd = false; }},
    {2, 2, [](Behaviours& b) { b.second_flash_attention = false; }},
    {2, 1,
     [](Behaviours& b) {
       b.has_expandable_segments = false;
       b.checkpoints_without_reentry = false;
     }},
    {2, 0,
     [](Behaviours& b) {
       b.cudnn_api = CudnnApi::algorithms;
       b.sums_gradients_in_place = false;
       b.zero_grad_frees = false;
       b.foreach_optimizer = false;
       b.fuses_adam = false;
       b.blas_workspace = false;
       b.fused_attention = false;
     }},
    {1, 13, [](Behaviours& b) { b.eager_kernel_bytes = 1200 * kMiB; }},  // CUDA 11 builds.
    {1, 12,
     [](Behaviours& b) {
       b.lt_workspace = Behaviours::LtWorkspace::none;
       b.products_follow_tf32 = true;
     }},
    {1, 11,
     [](Behaviours& b) {
       b.batch_counter_in_place = false;
       b.softmax_keeps_input = true;
     }},
    {1, 10,
     [](Behaviours& b) {
       b.relu_keeps_input = true;
       b.autocasts_to_bfloat16 = false;  // pytorch#60706.
     }},
    {1, 7,
     [](Behaviours& b) {
       b.eager_kernel_bytes = 700 * kMiB;  // CUDA 10 builds.
       b.has_tf32 = false;
       b.has_bfloat16 = false;  // Like TF32, it came with CUDA 11.
     }},
    {1, 6, [](Behaviours& b) { b.has_autocast = false; }},
    {1, 5, [](Behaviours& b) { b.channels_last = false; }},
    {1, 4, [](Behaviours& b) { b.convolution_limit = Behaviours::ConvolutionLimit::batch; }},
    {1, 1,
     [](Behaviours& b) {
       b.memory = Behaviours::Memory::caching_2018;
       b.indexing_keeps_positions = true;
       b.eager_kernel_bytes = 350 * kMiB;  // CUDA 8 and 9 builds.
     }},
    {1, 0, [](Behaviours& b) { b.one_byte_dropout_mask = false; }},
});

Behaviours pytorch_behaviours(const Framework& framework) {
  Behaviours behaviours;
  behaviours.prefers_cudnn_attention = !framework.before(2, 11);  // Its builds have a cuDNN above 9.15.
  behaviours.unfolds_half_volumes = framework.major == 2 && framework.minor == 9;  // pytorch#166790.
  // The errata of Conv_v8.cpp. The one for the forward pass ends with cuDNN 9.15.
  behaviours.avoids_volume_engine_forward = framework.before(2, 11);
  if (!framework.before(2, 12)) {
    behaviours.prefers_oldest_segment = true;  // pytorch#183591.
    behaviours.large_blas_workspace_after_hopper = true;
    behaviours.lt_workspace = Behaviours::LtWorkspace::none;  // It shares cuBLAS's.
  }
  behaviours.fuses_attention_of_three_axes = !framework.before(2, 14);
  behaviours.mean_divides_before_spreading = !framework.before(2, 16);
  if (!framework.before(2, 15)) {  // CUDAContextLight.h.
    behaviours.keeps_blas_workspace = false;
    behaviours.lt_workspace = Behaviours::LtWorkspace::each_call;
  }
  for (const Change& change : kPytorchChanges) {
    if (framework.before(change.major, change.minor)) change.before(behaviours);
  }
  return behaviours;
}

// MXNet and Torch7 start from the oldest PyTorch, their contemporary on the same CUDA and cuDNN.
Behaviours behaviours_of(const Framework& framework) {
  if (framework.family == Family::pytorch) return pytorch_behaviours(framework);
  Behaviours b = pytorch_behaviours({.major = 0, .minor = 0});
  b.autotunes_outside_pool = true;
  b.keeps_one_workspace = true;
  b.batch_counter_in_place = true;
  b.needs_two_values_per_channel = false;
  b.max_pool_keeps_indices = false;  // cuDNN's pooling keeps its input and output.
  b.indexing_keeps_positions = false;
  if (framework.family == Family::mxnet) {
    b.memory = Behaviours::Memory::static_plan;
    b.replicas = Behaviours::Replicas::reduced_everywhere;
    b.activations_in_place = false;  // cuDNN's activation needs its input.
  } else {
    b.memory = Behaviours::Memory::module_buffers;
    b.replicas = Behaviours::Replicas::reduced_on_first;
  }
  return b;
}

}  // namespace

std::string Framework::name() const {
  if (family == Family::torch7) return "torch7";
  return strf("{}-{}.{}", family == Family::pytorch ? "pytorch" : "mxnet", major, minor);
}

bool Framework::supports(int capability) const {
  if (family != Family::pytorch) return true;
  const int newest = before(1, 0)   ? 70
                     : before(1, 7) ? 75
                     : before(2, 0) ? 89
                     : before(2, 7) ? 90
                                    : capability;
  return capability <= newest;
}

const RunOption* Framework::lacks(const RunOptions& options) const {
  if (is_mixed(options.precision) && family != Family::pytorch) return &run_option("precision");
  if (options.layout == MemoryLayout::nhwc && !behaviours.channels_last) return &run_option("layout");
  if (options.allocator == AllocatorKind::expandable && !behaviours.has_expandable_segments)
    return &run_option("allocator");
  return nullptr;
}

bool Framework::lacks_bfloat16(const RunOptions& options) const {
  return (options.precision == Precision::bf16 && !behaviours.has_bfloat16) ||
         (options.precision == Precision::amp_bf16 && !behaviours.autocasts_to_bfloat16);
}

std::string Framework::autotune_off_line() const {
  if (family == Family::mxnet) return "MXNET_CUDNN_AUTOTUNE_DEFAULT=0";
  return family == Family::torch7 ? "-cudnn default" : "torch.backends.cudnn.benchmark = False";
}

Framework parse_framework(std::string_view text) {
  const std::string word = lower(trim(text));
  const Strings parts = split(word, '-');
  Framework framework;
  if (word == "torch7") {
    framework.family = Family::torch7;
  } else if (word != "pytorch") {
    const Strings numbers = split(parts.back(), '.');
    const int64_t major = to_integer(numbers[0]).value_or(-1);
    const int64_t minor = numbers.size() > 1 ? to_integer(numbers[1]).value_or(-1) : -1;
    if (parts.size() != 2 || (parts[0] != "pytorch" && parts[0] != "mxnet") || major < 0 || major > 9 ||
        minor < 0 || minor > 99 || (major == 0 && minor < 4)) {
      throw InputError(
          strf("unknown framework {}; write pytorch-X.Y (from 0.4), mxnet-X.Y or torch7", in_quotes(text)));
    }
    framework = {.family = parts[0] == "mxnet" ? Family::mxnet : Family::pytorch,
                 .major = static_cast<int>(major),
                 .minor = static_cast<int>(minor)};
  }
  framework.behaviours = behaviours_of(framework);
  return framework;
}

}  // namespace plan
