#pragma once

#include "answer/answer.hpp"
#include "config/bind/bound_config.hpp"
#include "device/machine.hpp"
#include "workflow/question.hpp"

namespace plan {

// The profiles and the named cards, or else the visible GPUs. Empty when there are none of any.
std::vector<Gpu> find_gpus(const GpuQuestion& question, Machine& machine);

// Adds cards that are not present, on the platform that the question gives them.
void add_named_gpus(std::vector<Gpu>& gpus, const GpuQuestion& question, CardRequest request);

// The same question of one of the cards that are compared, as if --gpu had named it.
GpuQuestion for_compared_card(GpuQuestion question, const CardRequest& card);
std::string compared_name(const CardRequest& card);  // "2 x RTX 3090, 20.00 GiB"

// A rehearsal fills the card, which is the host's memory on some boards. There it has to be asked for.
bool may_rehearse(const PlanQuestion& question, const std::vector<Gpu>& gpus);

// What was assumed about the GPUs, and how their platform bears on the answer.
Findings gpu_findings(const GpuQuestion& question, const Machine& machine,
                      const std::vector<GpuAnswer>& gpus);

// Where a scheduler grants the job fewer GPUs than there are, leaves only that many.
Findings keep_to_granted_gpus(const BoundConfig& config, std::vector<Gpu>& gpus);

// On how the planned GPUs, and any other machines, share the config's batch.
Findings sharing_findings(const PlanQuestion& question, const BoundConfig& config, const Evidence& evidence);

// Where the config says that its script takes one GPU, leaves only that one.
Findings keep_to_one_gpu(const BoundConfig& config, std::vector<Gpu>& gpus);

}  // namespace plan
