#include "report/remedy_words.hpp"

#include "report/findings/phrases.hpp"
#include "report/speed_words.hpp"
#include "schedule/framework.hpp"

namespace plan {
namespace {

std::string gain_in_words(const Remedy::Gain& gain) {
  if (gain.needed_bytes > 0) {
    return strf("the job needs about {} instead of {}", format_bytes(gain.needed_bytes),
                format_bytes(gain.needed_before_bytes));
  }
  if (gain.reached.empty()) return strf("{} {} fits", gain.quantity, gain.wanted);
  return strf("{} {} {}", gain.quantity, gain.reached,
              gain.before.empty() ? "where nothing fits now" : "instead of " + gain.before);
}

// A trial knows its blocks only by their classes.
RemedyWords checkpointing_words(const CheckpointAnswer& checkpoint, const std::string& gain) {
  if (!checkpoint.lines.empty())
    return {"Recomputing activations", gain, checkpoint_cost(checkpoint), checkpoint.lines};
  return {"Recomputing activations", gain,
          "up to one more forward pass in each step, and batch norm updates its statistics twice",
          strf("torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)  # each {}",
               printable(join(checkpoint.added_blocks, ", ")))};
}

RemedyWords usual_words(const Remedy& remedy, const Assumptions& assumed) {
  using enum Remedy::Kind;
  const std::string gain = gain_in_words(remedy.gain);
  const Framework framework = parse_framework(assumed.framework);
  const char* nothing = "none; results are the same";
  switch (remedy.kind) {
    case validation_no_grad: return {"Validation without gradients", gain, nothing, "with torch.no_grad():"};
    case skip_validation:
      return {"Training without validation", gain, "checkpoints have to be tested afterwards",
              remedy.plan_flag};
    case expandable_segments:
      return {"Expandable segments", gain, nothing,
              "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"};
    case fused_optimizer:
      return {"A fused optimizer", gain, "rounding changes slightly",
              strf("torch.optim.{}(..., fused=True)",
                   assumed.run.options.optimizer == Optimizer::adam ? "Adam" : "AdamW")};
    case autotune_off:
      return {"Autotuning off", gain, "some layers may run slower", framework.autotune_off_line()};
    case channels_last:
      return {"channels_last", gain, "custom operators must accept the layout",
              "model = model.to(memory_format=torch.channels_last)"};
    case mixed_precision:
      return {"Mixed precision", gain,
              assumed.run.mode == Mode::train ? "rounding changes, and the loss needs a GradScaler"
                                              : "rounding changes",
              framework.before(1, 10) ? "with torch.cuda.amp.autocast():"
                                      : "with torch.autocast('cuda', dtype=torch.float16):"};
    case checkpointing: return checkpointing_words(remedy.checkpointing, gain);
    case results_on_host:
      return {"Keeping the loop's results on the CPU", gain, "they take the host's memory instead",
              "results.append(output.detach().cpu())"};
    case output_on_host:
      return {"Stitching the windows on the CPU", gain,
              "validation is slower, and its labels must be on the CPU too",
              "output[window] += network(image[window]).cpu()"};
    case validation_batch:
      return {strf("Validating {} at a time", remedy.accumulation.batch), gain, "validation may be slower",
              strf("DataLoader(validation_data, batch_size={})", remedy.accumulation.batch)};
    case accumulation: {
      const auto [passes, batch] = remedy.accumulation;
      return {"Gradient accumulation",
              strf("an effective batch of {}, as {} passes of {}", passes * batch, passes, batch),
              strf("batch norm sees only {} at a time", batch),
              strf("(loss / {0}).backward()  # step and zero_grad every {0} passes", passes)};
    }
    case smaller_input:
      return {"A smaller input",
              strf("batch {} at {}", remedy.gain.wanted, format_size(remedy.smaller_input)),
              "accuracy usually drops", remedy.plan_flag};
    case sliding_window:
      return {"A sliding window",
              strf("scale {0} fits, with a window of {1}x{1} and a stride of {2}", remedy.gain.wanted,
                   remedy.window_side, ceil_div(2 * remedy.window_side, 3)),
              "each window sees less of the scene", remedy.plan_flag};
    case no_margin:
      return {"No safety margin", gain, "a prediction this close can be wrong, and the run may fail",
              remedy.plan_flag};
    case larger_card: break;
  }
  return {"A larger card",
          strf("{} {} on the {}", remedy.gain.quantity, remedy.gain.wanted, remedy.larger_card.name),
          strf("a card with {}, which is the smallest that would do and is no older than yours",
               format_bytes(remedy.larger_card.total_bytes)),
          remedy.plan_flag};
}

}  // namespace

RemedyWords words_for(const Remedy& remedy, const Assumptions& assumed) {
  RemedyWords words = usual_words(remedy, assumed);
  if (!remedy.trainers_line.empty()) words.line = remedy.trainers_line;
  if (remedy.gain.needed_bytes > 0 && remedy.reaches_goal) words.gain += ", which fits";
  words.speed = speed_in_words(remedy.speed);
  return words;
}

}  // namespace plan
