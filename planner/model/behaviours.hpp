#pragma once

#include "base/numbers.hpp"

namespace plan {

// Everything in which frameworks and their versions differ. The defaults are PyTorch 2.10's;
// schedule/framework.cpp has the table of the others.
struct Behaviours {
  enum class Memory { caching, caching_2018, static_plan, module_buffers };
  enum class Search {
    graph_api,   // cuDNN 8 and 9 engines.
    algorithms,  // cuDNN 7 algorithms, searched inside the framework's pool.
    unbounded,   // cuDNN 7 algorithms, searched in buffers cuDNN allocates for itself.
  };
  enum class Replicas { each_step, reduced_on_first, reduced_everywhere };

  Memory memory = Memory::caching;
  Search search = Search::graph_api;
  Replicas replicas = Replicas::each_step;

  // Operators.
  bool relu_keeps_input = false;
  bool softmax_keeps_input = false;
  bool activations_in_place = true;  // While training.
  bool channels_last = true;
  bool fused_attention = true;
  bool one_byte_dropout_mask = true;
  bool max_pool_keeps_indices = true;
  bool indexing_keeps_positions = false;
  bool upsample_autocasts_to_float = true;
  bool batch_counter_in_place = true;
  bool splits_large_convolutions = false;
  bool needs_two_values_per_channel = true;

  // Autograd and the optimizer.
  bool sums_gradients_in_place = true;
  bool zero_grad_frees = true;
  bool foreach_optimizer = true;

  // Libraries.
  bool blas_workspace = true;
  bool large_blas_workspace_after_hopper = false;
  enum class LtWorkspace { none, each_call, kept } lt_workspace = LtWorkspace::kept;
  Bytes eager_kernel_bytes = 0;  // Device code loaded at start, where loading is not lazy.

  // What the user may turn on.
  bool has_autocast = true;
  bool has_expandable_segments = true;
  bool has_tf32 = true;
};

}  // namespace plan
