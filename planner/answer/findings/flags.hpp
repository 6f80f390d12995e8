#pragma once

#include "answer/finding.hpp"
#include "model/trainer/run_options.hpp"

// A flag is honoured or reported.
namespace plan {

struct UnusedFlag {
  enum class Reason {
    batch_not_sought,
    nothing_sought,
    no_split_sought,
    comparison_is_brief,
    read_by_command,
    command_has_cudnn,
    command_trains,
    input_follows_scales,
    image_is_for_tests,
    input_is_given,
    scales_on_one_gpu,
    network_recomputes,
    no_block_helps,
    no_rate_in_inference,
    no_rate_in_config,
    no_gpu_to_plan_for,
    no_gpu_visible,
    nothing_to_rehearse,
    no_ordinary_card,
    nothing_imported,
    planning_would_not_help,
    no_such_doubt,
    older_variable_only,
  };
  std::string flag;
  Reason reason = Reason::nothing_sought;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct UnusedOption {
  const RunOption* option = nullptr;
  RunSituation run;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct UnusedLimit {
  std::string flag;
  int64_t batch = 0;
  bool batch_is_given = false;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct UnusedBinding {
  std::string setting;
  std::string key;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct UnusedGpus {
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct NothingToWrite {
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

struct NoBfloat16 {
  Precision precision = Precision::bf16;
  std::string framework;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

// A flag or the config names another allocator than the environment does.
struct AllocatorOverruled {
  std::string variable;
  std::string value;
  AllocatorKind planned = AllocatorKind::standard;
  static Bearing bearing() { return Bearing::warning("unused-flag"); }
};

}  // namespace plan
