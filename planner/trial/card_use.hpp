#pragma once

#include <map>

#include "answer/answer.hpp"
#include "trial/allocations.hpp"

namespace plan {

// The most that tensors took in one phase, without cuDNN's workspace.
struct TensorPeak {
  Bytes bytes = 0;
  Bytes growing_bytes = 0;  // The part of it that is neither weights nor their gradients and optimizer state.
};

// What a ledger comes to.
struct CardUse {
  MemoryUse memory;  // Without its budget, and what follows from that.
  std::vector<PhasePeak> peaks;
  std::map<Phase, TensorPeak> tensor_peaks;
  Bytes last_step_allocated_bytes = 0;
  std::vector<MemorySample> timeline;
  std::vector<LayerMemory> layers;
  bool has_given_back =
      false;  // It was refused memory, or returned some; a larger card may then act otherwise.

  // Where it stood at the end, for a run that was refused memory.
  Phase last_phase = Phase::setup;
  Bytes last_allocated_bytes = 0;
  Bytes last_reserved_bytes = 0;
  Bytes last_refused_bytes = 0;
};

CardUse use_of(const CardLedger& ledger, const Allocations& allocations,
               const std::vector<SeenLayer>& layers);

}  // namespace plan
