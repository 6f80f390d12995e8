#pragma once

#include "answer/finding.hpp"
#include "schedule/workload.hpp"

namespace plan {

// PyTorch takes some settings of its memory from the environment, and the trainer will inherit plan's. This
// applies those that are modelled, and reports the rest. `allocator_is_chosen` says that a flag or the config
// has named the allocator, which then stands.
Findings apply_allocator_settings(Workload& workload, bool allocator_is_chosen);

}  // namespace plan
