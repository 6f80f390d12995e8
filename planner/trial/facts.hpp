#pragma once

#include "answer/setting.hpp"
#include "model/trace.hpp"
#include "model/trainer/run_options.hpp"
#include "os/guard/kind.hpp"

namespace plan {

std::string command_with(const Setting& setting);  // "with batch 16, the command"

struct TriedSetting {
  Setting setting;
  bool fits = false;
  int64_t images = 0;  // What its network got in one step; 0 where that is not known.
  Size input;
  Phase short_in = Phase::setup;  // Where it does not fit.
  bool met_index_limit = false;
};

// As PyTorch itself counts, cuDNN's trials included.
struct PhasePeak {
  Phase phase = Phase::setup;
  Bytes allocated_bytes = 0;
  Bytes reserved_bytes = 0;
};

// What an answer from the user's own command rests on.
struct TrialFacts {
  bool is_on_visible_cards = false;
  bool is_simulated = false;  // As the command's own process found.
  int launches = 0;
  std::vector<TriedSetting> tried;
  std::string log_path;
  GuardFacts guard;

  // The rest are of the launch that the answer is about, and of its first GPU.
  Setting setting;
  Strings command;  // Without its secrets.
  int64_t steps = 0;
  int64_t cut_to_batches = 0;  // The length of a shortened pass over a loader; 0 where none was cut short.
  std::vector<PhasePeak> peaks;
  Bytes last_step_allocated_bytes = 0;
  bool shows_whole_need = false;  // Not where it ended when it ran out, or memory was still rising.
  bool is_compiled = false;
  bool is_sharded = false;
  RunChoices seen_options;
  std::vector<int64_t> sample_shape;  // Of one item of the batch that the network got.
  std::vector<std::vector<int64_t>> input_shapes;
};

}  // namespace plan
