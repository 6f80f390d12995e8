#include "config/correct/planned.hpp"

namespace plan {

Planned planned_by(const Answer& answer) {
  Planned planned{.run = answer.assumed.run,
                  .placement = answer.placement,
                  .gpus_are_visible = answer.gpus[0].gpu.ordinal.has_value(),
                  .gpus_are_rearranged = !answer.visible_devices.empty(),
                  .input_is_sought = answer.answers<LargestInput>(),
                  .checkpointed_blocks = answer.checkpoint.added_blocks};
  for (const GpuAnswer& gpu : answer.gpus)
    planned.gpu_numbers.push_back(to_integer(gpu.gpu.entry).value_or(gpu.gpu.ordinal.value_or(0)));
  if (answer.scales) planned.scales = answer.scales->kept;
  return planned;
}

}  // namespace plan
