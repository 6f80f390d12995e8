#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/shape.hpp"

namespace plan {

// One distinct question to cuDNN. For a transposed convolution, `input` is the larger side.
struct CudnnOperation {
  enum class Kind : uint8_t { forward, dgrad, wgrad, norm_forward, norm_backward };

  Kind kind = Kind::forward;
  DType dtype = DType::float32;
  bool channels_last = false;
  bool tf32 = false;
  bool deterministic = false;  // Engines whose results may differ from run to run are left out.
  Dims input;
  Dims filter;  // This and the rest are empty for batch norm.
  Dims output;
  Dims stride;
  Dims padding;
  Dims dilation;

  bool is_convolution() const { return kind <= Kind::wgrad; }
  int64_t groups() const { return input[1] / filter[1]; }
  std::array<Bytes, 3> operand_bytes() const;  // Input, filter, output. For batch norm all are as the input.
  std::string key() const;                     // Stored in profiles and caches.
  bool operator==(const CudnnOperation&) const = default;
};
PLAN_ENUM_NAMES(CudnnOperation::Kind, "forward", "dgrad", "wgrad", "norm-forward", "norm-backward")

struct CudnnOperationHash {
  size_t operator()(const CudnnOperation& operation) const;
};

// What a storage is for. The order is a contract: the two functions below cut it, and reports stack it.
enum class Category : uint8_t {
  weights,
  weight_gradients,
  optimizer,
  inputs,
  activations,
  gradients,
  communication,
  scratch,    // Inside one operator.
  workspace,  // cuDNN's and cuBLAS's.
};
PLAN_ENUM_NAMES(Category, "weights", "weight gradients", "optimizer", "inputs", "activations",
                "activation gradients", "communication", "scratch", "workspace")
inline constexpr size_t kCategories = 9;
// Counted in a step's peak_tensor_bytes, as PyTorch's own count of live storages would.
constexpr bool is_model_tensor(Category category) { return category < Category::communication; }
// Lives beyond one operator and only grows with the batch, so it counts towards the searches' floor.
constexpr bool outlives_operator(Category category) { return category < Category::scratch; }
using CategoryBytes = std::array<Bytes, kCategories>;

enum class Phase : uint8_t { setup, forward, loss, backward, optimizer, validation };
PLAN_ENUM_NAMES(Phase, "setup", "forward", "loss", "backward", "optimizer", "validation")

// To follow "in".
inline std::string phase_in_words(Phase phase) {
  if (phase == Phase::forward || phase == Phase::backward) return strf("the {} pass", name_of(phase));
  if (phase == Phase::optimizer) return "the optimizer's step";
  return phase == Phase::loss ? "the loss" : name_of(phase);
}

inline constexpr int kNone = -1;

struct StorageInfo {
  Bytes bytes = 0;  // As requested, before the allocator rounds.
  Category category = Category::activations;
  uint8_t stream = 0;
};

// cuDNN runs here. The workspace is decided when the trace is replayed.
struct LibraryCall {
  int operation = 0;
  std::array<int, 3> operands{};  // Storages, in the order of CudnnOperation::operand_bytes.
  int reserve = kNone;            // The storage whose size batch norm's engine sets.
  bool recomputes = false;        // A forward layer that a checkpoint runs again, on autograd's thread.
};

struct Event {
  enum class Kind : uint8_t { allocate, release, call, phase, forget_forward_engines };
  Kind kind = Kind::allocate;
  int subject = 0;    // A storage, a call or a Phase.
  int layer = kNone;  // The operator at work.
};

// A rule other than memory that the setting breaks.
struct BrokenLimit {
  enum class Kind { too_many_elements, one_value_per_channel };
  Kind kind;
  int layer;
};

// Everything a run asks of one GPU's memory, in order.
struct Trace {
  std::vector<Event> events;
  std::vector<StorageInfo> storages;
  std::vector<LibraryCall> calls;
  std::vector<CudnnOperation> operations;
  std::vector<BrokenLimit> broken_limits;  // The first of each kind.
};

}  // namespace plan
