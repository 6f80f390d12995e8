#include "model/trainer/run_options.hpp"

#include "base/limits.hpp"

namespace plan {
namespace {

using WhyUnused = const char* (*)(const RunSituation&);

const char* always_used(const RunSituation& /*run*/) { return nullptr; }

const char* training_only(const RunSituation& run) {
  return run.mode == Mode::infer ? "it is about training, and this plan is for inference" : nullptr;
}

const char* why_no_tf32(const RunSituation& run) {
  return run.options.tf32 && !run.behaviours.has_tf32 ? "this framework has no TF32" : nullptr;
}

const char* why_no_tf32_products(const RunSituation& run) {
  if (!run.behaviours.has_tf32) return "this framework has no TF32";
  return run.behaviours.products_follow_tf32 && !run.options.tf32_products
             ? "before PyTorch 1.12 they follow --tf32"
             : nullptr;
}

const char* why_not_deterministic(const RunSituation& run) {
  return run.behaviours.cudnn_api != CudnnApi::engines
             ? "it is only modelled for cuDNN's engines, which PyTorch has from 2.0"
             : nullptr;
}

const char* why_no_prefetch(const RunSituation& run) {
  return run.behaviours.has_static_memory() ? "it is only modelled for PyTorch" : training_only(run);
}

const char* why_no_validation(const RunSituation& run) {
  const bool left_out = run.behaviours.has_static_memory() && run.options.validation != Validation::none;
  return run.mode == Mode::train && left_out ? "validation is only modelled for PyTorch" : training_only(run);
}

const char* why_not_parallel(const RunSituation& run) {
  if (run.mode == Mode::infer || run.options.parallel == Parallel::dp) return training_only(run);
  if (run.behaviours.replicas != Behaviours::Replicas::each_step)
    return "this framework has no DistributedDataParallel";
  return run.gpus == 1 && !run.options.distributed_alone ? "one GPU trains without it" : nullptr;
}

const char* why_not_alone(const RunSituation& run) {
  const bool decides = run.gpus == 1 && run.options.parallel == Parallel::ddp &&
                       run.behaviours.replicas == Behaviours::Replicas::each_step;
  return decides ? training_only(run) : "it is about --parallel ddp on one GPU";
}

const char* why_no_sharing(const RunSituation& run) {
  return run.behaviours.memory == Behaviours::Memory::module_buffers ? training_only(run)
                                                                     : "only Torch7 has it";
}

const char* why_no_test_batch(const RunSituation& run) {
  if (run.mode == Mode::infer)
    return run.batch == run.options.test_batch ? nullptr : "the batch is given or solved for";
  return run.options.validation == Validation::as_test ? why_no_validation(run)
                                                       : "this training runs no test pass";
}

const char* why_other_step(const RunSituation& run) {
  return optimizer_step_of(run.options, run.behaviours) == run.options.optimizer_step
             ? training_only(run)
             : "this framework does not have it for this optimizer";
}

const char* why_no_checkpoint(const RunSituation& run) {
  return run.behaviours.has_static_memory() ? "recomputation is only modelled for PyTorch"
                                            : training_only(run);
}

CheckpointChoice parse_checkpoint(std::string_view text, std::string_view what) {
  const std::string word = lower(trim(text));
  if (word.empty() || word == "none" || word == "auto") return {.automatic = word == "auto"};
  CheckpointChoice choice;
  for (const std::string& name : split(text, ',')) choice.names.emplace_back(trim(name));
  if (has_item(choice.names, ""))
    throw InputError(strf("{} takes none, auto, or names between commas, not {}", what, in_quotes(text)));
  return choice;
}

RunOption checkpoint_row() {
  return {.name = "checkpoint",
          .help = "Blocks whose activations are recomputed",
          .placeholder = "none|auto|NAME,...",
          .parse = [](RunOptions& options, std::string_view text,
                      std::string_view what) { options.checkpoint = parse_checkpoint(text, what); },
          .value = [](const RunOptions& options) -> RunOption::Value {
            const auto& [automatic, names] = options.checkpoint;
            return automatic ? "auto" : names.empty() ? "none" : join(names, ",");
          },
          .why_unused = why_no_checkpoint};
}

bool parse_switch(std::string_view text, std::string_view what) {
  if (const std::optional<bool> truth = to_boolean(text)) return *truth;
  if (text != "0" && text != "1") throw InputError(strf("{} takes on or off, not {}", what, in_quotes(text)));
  return text == "1";
}

// A row for a switch, a count or an enum, by the type of its field.
template <class Field>
RunOption row(const char* name, Field RunOptions::*field, const char* help, WhyUnused why_unused) {
  RunOption option{.name = name, .help = help, .placeholder = "N", .why_unused = why_unused};
  if constexpr (std::is_same_v<Field, bool>) option.placeholder = "on|off";
  if constexpr (std::is_enum_v<Field>) option.placeholder = join(names_of(Field{}), "|");
  option.parse = [field](RunOptions& options, std::string_view text, std::string_view what) {
    if constexpr (std::is_same_v<Field, bool>) {
      options.*field = parse_switch(text, what);
    } else if constexpr (std::is_enum_v<Field>) {
      options.*field = parse_enum<Field>(strf("{}{}", what.starts_with("--") ? "value of " : "", what), text);
    } else {
      options.*field = parse_count(text, what, limits::kBatch);
    }
  };
  option.value = [field](const RunOptions& options) -> RunOption::Value {
    if constexpr (std::is_enum_v<Field>) {
      return name_of(options.*field);
    } else {
      return options.*field;
    }
  };
  return option;
}

}  // namespace

OptimizerStep optimizer_step_of(const RunOptions& options, const Behaviours& behaviours) {
  const Optimizer optimizer = options.optimizer;
  const bool can_fuse =
      optimizer == Optimizer::adam || optimizer == Optimizer::adamw || optimizer == Optimizer::amsgrad
          ? behaviours.fuses_adam
      : optimizer == Optimizer::sgd || optimizer == Optimizer::sgd_momentum ? behaviours.fuses_sgd
                                                                            : false;
  if (options.optimizer_step == OptimizerStep::fused && can_fuse) return OptimizerStep::fused;
  return options.optimizer_step != OptimizerStep::loop && behaviours.foreach_optimizer
             ? OptimizerStep::foreach
             : OptimizerStep::loop;
}

const std::vector<RunOption>& run_option_table() {
  using O = RunOptions;
  static const std::vector<RunOption> table = {
      row("precision", &O::precision, "The number format; amp is autocast", always_used),
      row("layout", &O::layout, "The memory format; nhwc is channels_last", always_used),
      row("autotune", &O::autotune, "Whether cuDNN autotunes (cudnn.benchmark)", always_used),
      row("deterministic", &O::deterministic, "Whether only deterministic algorithms run",
          why_not_deterministic),
      row("tf32", &O::tf32, "Whether convolutions may use TF32", why_no_tf32),
      row("tf32_products", &O::tf32_products, "Whether matrix products may too", why_no_tf32_products),
      row("allocator", &O::allocator, "Whether PyTorch uses expandable segments", always_used),
      row("optimizer", &O::optimizer, "The optimizer, whose state takes memory", training_only),
      row("optimizer_step", &O::optimizer_step, "loop is foreach=False; fused is fused=True", why_other_step),
      row("ema", &O::ema, "Whether an averaged copy of the weights is kept", training_only),
      row("accumulate", &O::accumulate, "Passes of the batch for each optimizer step", training_only),
      checkpoint_row(),
      row("zero_grad", &O::zero_grad, "When the loop clears the gradients", training_only),
      row("prefetch", &O::prefetch, "Whether the next batch is already on the card", why_no_prefetch),
      row("validation", &O::validation, "How the loop validates between epochs", why_no_validation),
      row("parallel", &O::parallel, "DataParallel, or DistributedDataParallel", why_not_parallel),
      row("distributed_alone", &O::distributed_alone, "Whether ddp is used on one GPU too", why_not_alone),
      row("shares_gradients", &O::shares_gradients, "Torch7's shareGradInput", why_no_sharing),
      row("test_batch", &O::test_batch, "Images in one test pass; 2 with a mirror", why_no_test_batch),
  };
  return table;
}

const RunOption& run_option(std::string_view name) {
  for (const RunOption& option : run_option_table()) {
    if (option.name == name) return option;
  }
  throw std::logic_error(strf("there is no run option {}", name));
}

std::string RunOption::print(const RunOptions& options) const {
  const Value held = value(options);
  if (const bool* on = std::get_if<bool>(&held)) return *on ? "on" : "off";
  if (const int64_t* count = std::get_if<int64_t>(&held)) return std::to_string(*count);
  return std::get<std::string>(held);
}

std::optional<std::string> RunOption::spelling_of(std::string_view text) const {
  try {
    RunOptions options;
    parse(options, text, name);
    return print(options);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void RunChoices::choose(const RunOption& option, std::string_view text, std::string_view what) {
  option.parse(values_, text, what);
  if (!has(option)) chosen_.push_back(&option);
}

void RunChoices::apply_to(RunOptions& options) const {
  for (const RunOption* option : chosen_) option->parse(options, option->print(values_), option->name);
}

}  // namespace plan
