#pragma once

#include "base/numbers.hpp"

namespace plan {

// What operators need to know of the card.
struct Hardware {
  int capability = 80;  // Major * 10 + minor.
  int multiprocessors = 108;
  int threads_per_multiprocessor = 2048;
};

// How a framework asks cuDNN for ways to run a layer.
enum class CudnnApi {
  engines,     // The graph API of cuDNN 8 and 9, which plan can query and measure.
  algorithms,  // cuDNN 7's numbered algorithms, whose workspace plan knows only by formula.
};

// Everything in which frameworks and their versions differ. The defaults are PyTorch 2.10's;
// schedule/framework.cpp has the table of the others.
struct Behaviours {
  enum class Memory { caching, caching_2018, static_plan, module_buffers };
  enum class Replicas { each_step, reduced_on_first, reduced_everywhere };

  bool has_static_memory() const { return memory == Memory::static_plan || memory == Memory::module_buffers; }

  Memory memory = Memory::caching;
  bool prefers_oldest_segment = false;  // Between free blocks of one size; otherwise the lowest address.
  Replicas replicas = Replicas::each_step;

  // Operators.
  bool relu_keeps_input = false;
  bool softmax_keeps_input = false;
  bool activations_in_place = true;  // While training.
  bool channels_last = true;
  bool fused_attention = true;
  // FlashAttention-2. Its forerunner lays out and keeps the same tensors as the memory-efficient kernel.
  bool second_flash_attention = true;
  bool fuses_attention_of_three_axes = false;
  bool prefers_cudnn_attention = false;  // On Hopper and the data centre's Blackwell.
  bool widens_plain_attention = true;    // To float32, and it guards its softmax against empty rows.
  bool fused_rms_norm = true;
  bool one_byte_dropout_mask = true;
  bool max_pool_keeps_indices = true;
  bool indexing_keeps_positions = false;
  bool upsample_autocasts_to_float = true;
  bool batch_counter_in_place = true;
  bool unfolds_half_volumes = false;  // Channels first, they go to PyTorch's own kernel and not to cuDNN.
  // For volumes it passes over one of cuDNN's engines, which gives wrong results in these directions.
  bool avoids_volume_engine_forward = true;
  bool avoids_volume_engine_dgrad = true;
  // What may not have 2^31 elements in a convolution.
  enum class ConvolutionLimit { none, image, batch } convolution_limit = ConvolutionLimit::none;
  bool needs_two_values_per_channel = true;

  // Autograd and the optimizer.
  bool sums_gradients_in_place = true;
  bool mean_divides_before_spreading = false;  // So its gradient is a view of a small tensor.
  bool zero_grad_frees = true;
  bool foreach_optimizer = true;
  bool fuses_adam = true;
  bool fuses_sgd = true;
  bool checkpoints_without_reentry = true;  // In the form that frees each tensor once it has been used.

  // Libraries.
  CudnnApi cudnn_api = CudnnApi::engines;
  // cudnnFind* takes the buffers of its trials itself, so the framework cannot skip one that is too large.
  bool autotunes_outside_pool = false;
  // One workspace, capped by the trainer's limit, serves all layers and only grows. PyTorch takes one a call.
  bool keeps_one_workspace = false;
  bool blas_workspace = true;
  bool keeps_blas_workspace = true;           // Otherwise each call takes one and gives it back.
  std::optional<Bytes> blas_workspace_bytes;  // Where the environment sets it.
  bool large_blas_workspace_after_hopper = false;
  enum class LtWorkspace { none, each_call, kept } lt_workspace = LtWorkspace::kept;
  Bytes eager_kernel_bytes = 0;  // Device code loaded at start, where loading is not lazy.

  // What the user may turn on.
  bool has_autocast = true;
  bool has_expandable_segments = true;
  bool reads_alloc_conf = true;  // PYTORCH_ALLOC_CONF, beside PYTORCH_CUDA_ALLOC_CONF.
  bool has_tf32 = true;
  bool products_follow_tf32 = false;  // They use it by default, as convolutions do.
  bool has_bfloat16 = true;
  bool autocasts_to_bfloat16 = true;
};

}  // namespace plan
