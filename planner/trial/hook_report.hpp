#pragma once

#include "trial/facts.hpp"

// What the hook in one of the command's processes has seen. python/gpuplan/hook writes it.
namespace plan {

enum class HookEnding {
  running,  // A later report may follow.
  stopped,  // By the hook, which had seen enough.
  ended,    // By itself.
  crashed,
  out_of_memory,
  index_limit,
  other_cudnn,
  unsimulated,
  refused,
};
PLAN_ENUM_NAMES(HookEnding, "running", "stopped", "ended", "crashed", "out-of-memory", "index-limit",
                "other-cudnn", "unsimulated", "refused")

// What PyTorch's allocator did, or a mark that says what the script was doing.
struct LedgerRow {
  enum class Kind {
    allocate,       // An address, its bytes and its stream.
    free,           // An address.
    reserve,        // Bytes taken from the card,
    release,        // given back,
    refusal,        // or not to be had.
    phase,          // A Phase, the step, and the peaks allocated and reserved until the next.
    enter,          // A layer.
    differentiate,  // A convolution, and whether its input gets a gradient.
    leave,
    role,  // A Category, and the addresses that are of it.
    blas,  // What is freed from here on was cuBLAS's workspace.
  };
  Kind kind = Kind::leave;
  std::vector<int64_t> values;
};
PLAN_ENUM_NAMES(LedgerRow::Kind, "allocate", "free", "reserve", "release", "refusal", "phase", "enter",
                "differentiate", "leave", "role", "blas")

struct CardLedger {
  std::string entry;      // In CUDA_VISIBLE_DEVICES.
  Bytes room_bytes = 0;   // What the card had for the allocator.
  Bytes limit_bytes = 0;  // What the allocator was allowed.
  bool is_expandable = false;
  std::vector<LedgerRow> rows;
};

struct SeenLayer {
  std::string name;
  std::string kind;
  bool is_convolution = false;
};

// One pass over a data loader.
struct SeenEpoch {
  std::vector<std::pair<int64_t, Bytes>> held;  // Blocks and their bytes, before each batch.
  int64_t whole_batches = 0;                    // Had it not been cut short; 0 where that is not known.
  Location where;
};

struct HookReport {
  HookEnding ending = HookEnding::running;
  std::string message;
  int cudnn_version = 0;

  // The rest are only there where the script has run.
  int rank = 0;
  int processes = 1;
  bool is_simulated = false;
  std::string pytorch_version;
  RunChoices options;
  int64_t parameter_count = 0;
  int64_t backward_passes = 0;
  int64_t steps = 0;
  int optimizers = 0;
  int idle_optimizers = 0;  // They never stepped.
  bool has_validated = false;
  std::vector<std::vector<int64_t>> input_shapes;
  int64_t images = 0;  // In this process's largest batch; 0 where that is not known.
  std::optional<int64_t> images_in_epoch;
  std::vector<Location> data_dependent;
  std::optional<Location> varying_input;
  std::vector<SeenEpoch> epochs;
  std::vector<SeenLayer> layers;
  std::string last_layer;
  std::vector<CardLedger> cards;

  Size input() const;  // Both sides are 0 where the network got nothing like an image.
  bool is_short_of_room() const {
    return ending == HookEnding::out_of_memory || ending == HookEnding::index_limit;
  }
};

HookReport read_hook_report(const std::string& path);

}  // namespace plan
