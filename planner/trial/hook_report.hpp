#pragma once

#include "model/work.hpp"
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
    role,      // A Category, and the addresses that are of it.
    blas,      // What is freed from here on was cuBLAS's workspace.
    fetch,     // The number of a pass over a loader, which is asked for a batch.
    convolve,  // 1 where a convolution starts that may be no layer, and 0 where it ends.
    call,      // 1 where a call of a network starts, and 0 where it ends.
    hurry,     // From here on, the script's periodic work is brought forward.
  };
  Kind kind = Kind::leave;
  std::vector<int64_t> values;

  // Whether it says which part of a step the rows after it belong to.
  bool marks_part() const {
    return has_item(std::array{Kind::phase, Kind::enter, Kind::differentiate, Kind::leave, Kind::convolve},
                    kind);
  }
};
PLAN_ENUM_NAMES(LedgerRow::Kind, "allocate", "free", "reserve", "release", "refusal", "phase", "enter",
                "differentiate", "leave", "role", "blas", "fetch", "convolve", "call", "hurry")

struct CardLedger {
  std::string entry;                     // In CUDA_VISIBLE_DEVICES.
  Bytes room_bytes = 0;                  // What the card had for the allocator.
  Bytes limit_bytes = 0;                 // What the allocator was allowed.
  std::optional<Bytes> own_limit_bytes;  // From the script's own memory fraction.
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
  int64_t whole_batches = 0;  // Had it not been cut short; 0 where that is not known.
  int64_t batches = 0;        // That it was asked for.
  Location where;

  bool was_cut_short() const { return whole_batches == 0 || batches < whole_batches; }
};

// Memory that was still rising when the hook stopped the command.
struct SeenRise {
  Bytes bytes = 0;  // With each step, or each call where there were no steps between them.
  Location where;
};

// A sign that the script can validate.
struct SeenValidation {
  bool is_loader = false;  // One that was never used; or else a call of eval() that never ran.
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
  Strings architectures;  // That it has kernels for.
  RunChoices options;
  int64_t parameter_count = 0;
  int64_t backward_passes = 0;
  int64_t steps = 0;
  int optimizers = 0;
  int idle_optimizers = 0;  // They never stepped.
  bool has_validated = false;
  std::optional<SeenValidation> unreached_validation;
  int64_t calls_cut_off = 0;  // Of a run with no backward pass in it, where the hook stopped.
  std::optional<SeenRise> rise;
  bool is_compiled = false;
  bool is_sharded = false;     // By FSDP.
  bool was_pushed_on = false;  // In a way that it may have taken for the end of its training.
  Strings functions;           // That led to the network, each with its module.
  Strings recomputed_kinds;    // The classes of the blocks that the hook has checkpointed.
  std::vector<std::vector<int64_t>> input_shapes;
  std::vector<int64_t> sample_shape;
  Size input;                  // All sides are 0 where the network got nothing like an image.
  int64_t images_in_test = 0;  // In the largest call of a validation, or of a run that does not train.
  int64_t images = 0;          // In this process's largest batch; 0 where that is not known.
  std::optional<int64_t> images_in_epoch;
  std::vector<Location> data_dependent;
  std::optional<Location> varying_input;
  std::vector<SeenEpoch> epochs;
  std::vector<SeenLayer> layers;
  std::string last_layer;
  std::vector<CardLedger> cards;
  std::vector<double> batch_seconds;  // Of steady batches on a visible card.
  std::vector<Kernel> kernels;        // Of one such batch on a simulated card.

  bool is_short_of_room() const {
    return ending == HookEnding::out_of_memory || ending == HookEnding::index_limit;
  }
};

HookReport read_hook_report(const std::string& path);

}  // namespace plan
