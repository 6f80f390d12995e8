#pragma once

#include "device/layer_run.hpp"
#include "engines/engine_source.hpp"
#include "memory/allocator.hpp"
#include "memory/samples.hpp"
#include "schedule/schedule.hpp"

namespace plan {

// The card that a schedule is replayed on.
class Device : public SegmentSource {
 public:
  explicit Device(WhenFull behaviour) : when_full(behaviour) {}

  // False when the engine turns out not to work.
  virtual bool run(const CudnnOperation& /*operation*/, const Engine& /*engine*/,
                   const LayerBuffers& /*buffers*/, int /*layer*/) {
    return true;
  }

  const WhenFull when_full;
};

// A card on paper, of which the allocator may take `capacity_bytes`, with `outside_bytes` more free beside
// that.
class PaperDevice : public Device {
 public:
  explicit PaperDevice(Bytes capacity_bytes, Bytes outside_bytes = 0, WhenFull behaviour = WhenFull::recovers)
      : Device(behaviour), left_(capacity_bytes), outside_(outside_bytes) {}

  std::optional<uint64_t> obtain(Bytes bytes) override;
  void release(uint64_t address, Bytes bytes) override;
  Bytes free_bytes() override { return std::max<Bytes>(left_, 0) + outside_; }
  bool refused() const { return refused_; }

 private:
  Bytes left_;
  Bytes outside_;
  bool refused_ = false;
  uint64_t next_address_ = uint64_t{1} << 63;
};

struct ReplayOptions {
  bool first_choice_only = false;  // Fail rather than let a layer fall back to another engine.
  bool detailed = false;           // Fill in `layers` and `timeline`.
  // Only `failure` is wanted, and the allocator may take all that is free. Most of autotuning's trials cannot
  // change that, and leaving them out spares asking cuDNN for every engine.
  bool verdict_only = false;
};

struct Replay {
  struct Failure {
    int layer = kNone;
    Phase phase = Phase::setup;
    Bytes requested_bytes = 0;
    bool in_search = false;  // It was the algorithm search that found no room for its buffers.
  };
  // The algorithm search asks for more than it can have.
  struct SearchRisk {
    int layer = kNone;
    Bytes buffer_bytes = 0;
    Bytes candidate_bytes = 0;
    Bytes free_bytes = 0;
  };

  std::optional<Failure> failure;
  Bytes peak_allocated_bytes = 0;
  Bytes peak_reserved_bytes = 0;
  MemorySample peak;  // The fullest moment, trials of the algorithm search aside.
  int fallbacks = 0;  // Calls that did not get their first choice of engine.
  int first_fallback_layer = kNone;
  std::optional<SearchRisk> risk;
  bool trials_cut = false;       // The search left out an engine for want of room.
  std::optional<Source> source;  // The least direct one that any convolution used.
  std::vector<LayerWorkspace> layers;
  std::vector<MemorySample> timeline;
};

Replay replay(const Schedule& schedule, const Workload& workload, EngineSource& engines, Device& device,
              const ReplayOptions& options = {});

}  // namespace plan
