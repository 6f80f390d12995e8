#pragma once

#include <functional>
#include <variant>

#include "base/text.hpp"
#include "model/behaviours.hpp"

namespace plan {

enum class Mode { train, infer };
PLAN_ENUM_NAMES(Mode, "train", "infer")

enum class Precision { fp32, amp_fp16, amp_bf16, fp16, bf16 };
PLAN_ENUM_NAMES(Precision, "fp32", "amp-fp16", "amp-bf16", "fp16", "bf16")
inline bool is_mixed(Precision precision) {
  return precision == Precision::amp_fp16 || precision == Precision::amp_bf16;
}

enum class MemoryLayout { nchw, nhwc };
PLAN_ENUM_NAMES(MemoryLayout, "nchw", "nhwc")

enum class AllocatorKind { standard, expandable };
PLAN_ENUM_NAMES(AllocatorKind, "default", "expandable")

enum class Optimizer { sgd, sgd_momentum, adam, adamw, rmsprop, adagrad, amsgrad };
PLAN_ENUM_NAMES(Optimizer, "sgd", "sgd-momentum", "adam", "adamw", "rmsprop", "adagrad", "amsgrad")

// How the optimizer goes through the weights: all at once, one at a time, or in one kernel.
enum class OptimizerStep { foreach, loop, fused };
PLAN_ENUM_NAMES(OptimizerStep, "foreach", "loop", "fused")

enum class ZeroGrad { before_forward, before_backward, after_step };
PLAN_ENUM_NAMES(ZeroGrad, "before-forward", "before-backward", "after-step")

enum class Parallel { dp, ddp };
PLAN_ENUM_NAMES(Parallel, "dp", "ddp")

enum class Validation { none, no_grad, autograd, as_test };
PLAN_ENUM_NAMES(Validation, "none", "no-grad", "autograd", "as-test")

// The blocks that are recomputed, beyond any that the network recomputes by itself.
struct CheckpointChoice {
  bool automatic = false;  // They are yet to be chosen, and until then there are none.
  Strings names;
};

// How a network is run. Each field has a row in run_option_table(), and needs nothing else to become a flag,
// a key of descriptions, a setting that configs can bind, a part of the cache key and a line of the report.
struct RunOptions {
  Precision precision = Precision::fp32;
  MemoryLayout layout = MemoryLayout::nchw;
  bool autotune = false;
  bool deterministic = false;
  bool tf32 = true;
  bool tf32_products = false;
  AllocatorKind allocator = AllocatorKind::standard;
  Optimizer optimizer = Optimizer::sgd_momentum;
  OptimizerStep optimizer_step = OptimizerStep::foreach;
  bool ema = false;
  int64_t accumulate = 1;
  CheckpointChoice checkpoint;
  ZeroGrad zero_grad = ZeroGrad::before_forward;
  bool prefetch = false;
  Validation validation = Validation::no_grad;
  Parallel parallel = Parallel::ddp;
  bool distributed_alone = false;
  bool shares_gradients = false;
  int64_t test_batch = 1;
};

// The options of a planned run, with all that decides whether each has any effect on it.
struct RunSituation {
  Mode mode = Mode::train;
  RunOptions options;
  Behaviours behaviours;
  int gpus = 1;
  int64_t batch = 1;
};

struct RunOption {
  using Value = std::variant<std::string, bool, int64_t>;

  std::string name;  // As descriptions, --bind and the JSON spell it.
  std::string help;
  std::string placeholder;  // For the help: N, or the values between bars.
  // Throws InputError, which calls the option `what`.
  std::function<void(RunOptions&, std::string_view text, std::string_view what)> parse;
  std::function<Value(const RunOptions&)> value;
  // Why the option makes no difference to this run; null where it does.
  const char* (*why_unused)(const RunSituation&);

  std::string flag() const { return "--" + replace_all(name, "_", "-"); }
  std::string print(const RunOptions& options) const;  // As `parse` takes it.
  // `text` as it would be printed; nothing where it is no value of this option.
  std::optional<std::string> spelling_of(std::string_view text) const;
};

// What the optimizer really does, where the framework lacks what is asked for.
OptimizerStep optimizer_step_of(const RunOptions& options, const Behaviours& behaviours);

const std::vector<RunOption>& run_option_table();
const RunOption& run_option(std::string_view name);

// The options that one source has set: the flags, a config, or a section of a description.
class RunChoices {
 public:
  void choose(const RunOption& option, std::string_view text, std::string_view what);  // Throws InputError.
  bool has(const RunOption& option) const { return has_item(chosen_, &option); }
  void apply_to(RunOptions& options) const;

 private:
  RunOptions values_;
  std::vector<const RunOption*> chosen_;
};

}  // namespace plan
