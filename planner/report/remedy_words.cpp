#include "report/remedy_words.hpp"

#include "report/findings/phrases.hpp"
#include "schedule/framework.hpp"

namespace plan {
namespace {

std::string gain_in_words(const Remedy::Gain& gain) {
  if (gain.reached.empty()) return strf("{} {} fits", gain.quantity, gain.wanted);
  return strf("{} {} {}", gain.quantity, gain.reached,
              gain.before.empty() ? "where nothing fits now" : "instead of " + gain.before);
}

}  // namespace

RemedyWords words_for(const Remedy& remedy, const Assumptions& assumed) {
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
    case checkpointing:
      return {"Recomputing activations", gain, checkpoint_cost(remedy.checkpointing),
              remedy.checkpointing.lines};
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

}  // namespace plan
