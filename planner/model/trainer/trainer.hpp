#pragma once

#include "model/syntax.hpp"
#include "model/trainer/config_rule.hpp"
#include "model/trainer/run_options.hpp"

// What a description says about the program that trains and tests the network. docs/trainers.md has the keys.
namespace plan {

enum class Split { even, free, first_plus_even };
PLAN_ENUM_NAMES(Split, "even", "free", "first-plus-even")

enum class WholeBatch { never, in_validation, always };
PLAN_ENUM_NAMES(WholeBatch, "never", "in-validation", "always")

// How long the training loop's variables keep a step's inputs and outputs.
enum class Holding { until_next_step, until_step_ends, loss_only };
PLAN_ENUM_NAMES(Holding, "until-next-step", "until-step-ends", "loss-only")

enum class ScaleUnit { multiplier, pixels };
PLAN_ENUM_NAMES(ScaleUnit, "multiplier", "pixels")

// How blocks are checkpointed under this trainer.
struct Checkpointing {
  std::string model = "model";  // In Python, the module from which the paths of the others start.
  std::string config_key;       // Where the trainer takes a list of paths, so that no code has to change.
  bool reentrant = false;
  std::string remark;  // On where the lines go.
};

struct Training {
  std::optional<int64_t> batch;  // The total its learning rate and schedule were written for.
  Size input{224, 224};
  std::optional<double> learning_rate;
  RunChoices run;
  bool weight_decay = false;
  std::string framework;  // The version it pins, if any.
  Holding holds = Holding::until_next_step;
  bool frees_at_last_use = false;
  std::optional<Bytes> workspace_limit;
  Checkpointing checkpointing;

  bool sync_norm = false;
  Split split = Split::even;
  int64_t least_chunk = 1;
  WholeBatch whole_batch_on_first = WholeBatch::never;
  bool loss_on_first = false;
  bool averages_gpu_losses = false;  // So an image of a smaller chunk counts for more.
  int64_t nominal_batch = 0;         // Above 0, gradients accumulate until about so many images have passed.

  int64_t passes_for(int64_t total, const RunOptions& options) const;  // For each step of the optimizer.
};

struct SizeRule {
  int64_t multiple = 1;
  std::vector<int64_t> offsets{0};  // A legal side is a multiple plus one of these. Searches use the first.
  int64_t step = 32;                // Of searches, where every side is legal.
  bool fixed = false;
  bool square = false;
  int64_t output_stride = 1;
  std::optional<int64_t> depth_multiple;  // Where a volume's depth has a rule of its own.
  int64_t depth_offset = 0;

  SizeRule for_depth() const;
  bool allows(int64_t side) const;
  // The sides that searches try, in rising order from index 1.
  int64_t side_at(int64_t index) const;
  int64_t index_at_most(int64_t side) const;
  int64_t nearest_to(int64_t side) const;  // Of those.
  Size output_for(Size input) const;
};

// How the loader resizes a test image before any scale is applied.
struct TestResize {
  Size size;
  bool keeps_ratio = false;  // The image's longer and shorter sides are then bounded by those of `size`.
};

struct Testing {
  ScaleUnit unit = ScaleUnit::multiplier;
  std::optional<Size> image;
  std::vector<double> scales{1};
  std::optional<double> required_scale;
  bool one_scale = false;
  bool scales_are_optional = false;  // The usual test is one pass, and scales have to be asked for.
  int64_t passes = 1;                // At each scale; 2 where the mirror runs after the image.
  bool any_size = false;      // The network sees only windows, so its rule on sizes does not bind the image.
  bool keeps_passes = false;  // What each pass returns lives until all are merged.
  std::string
      window_parameter;  // The description's, for the side of a window that slides by two thirds of it.
  std::optional<TestResize> resize;
  bool autocast = true;  // Whether mixed precision in training extends to validation and testing.
  bool validates_whole_chunk = false;  // Validation takes as many test images as a training step takes crops.
  int64_t validation_batch = 1;        // And at least so many.
  int64_t validation_multiple = 1;  // Validation on training's own size takes so many of its batches at once.
  RunChoices run;                   // Where testing differs from training.
  bool autograd = false;
  std::optional<Bytes> workspace_limit;
  // Formulas in image_height, image_width and scale.
  std::optional<Block> height;
  std::optional<Block> width;
  std::optional<Block> accumulates;  // Shape of the sum over all scales.

  std::vector<double> with_required_scale(std::vector<double> chosen) const;
};

struct Trainer {
  Training training;
  SizeRule sizes;
  Testing testing;
  ConfigRule config;

  // Before any config or flag. Testing runs as training does, but autotunes only where it says so itself.
  RunOptions usual_options(Mode mode) const;
};

// Applies the `training`, `sizes`, `testing` and `config` keys of `sections` on top of `trainer`.
void read_trainer(const Yaml& sections, const Strings& parameter_names, Trainer& trainer);

double parse_scale(std::string_view text);

}  // namespace plan
