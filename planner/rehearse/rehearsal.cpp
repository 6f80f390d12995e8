#include "rehearse/rehearsal.hpp"

#include "gpu/live_device.hpp"
#include "gpu/wire.hpp"
#include "gpu/workspaces.hpp"
#include "memory/replay.hpp"

namespace plan {
namespace {

// The answers, gathered beforehand: the child cannot share the parent's connection to cuDNN.
class KnownEngines : public EngineSource {
 public:
  KnownEngines(const Trace& trace, EngineSource& source) {
    for (const CudnnOperation& operation : trace.operations)
      known_[operation] = source.engines(operation, true);
  }
  const Engines& engines(const CudnnOperation& operation, bool /*all*/) override {
    return known_.at(operation);
  }

 private:
  std::unordered_map<CudnnOperation, Engines, CudnnOperationHash> known_;
};

class RealDevice : public Device {
 public:
  RealDevice(Context& context, LiveDevice* live, const Channel& parent, Bytes limit_bytes)
      : context_(context), live_(live), parent_(parent), limit_bytes_(limit_bytes) {}

  std::optional<uint64_t> obtain(Bytes bytes) override {
    const auto address = held_bytes_ + bytes <= limit_bytes_ ? context_.allocate(bytes) : std::nullopt;
    if (address) held_bytes_ += bytes;
    least_obtainable_bytes_ = std::min(least_obtainable_bytes_, held_bytes_ + context_.free_bytes());
    if (!address) last_refused_bytes_ = held_bytes_ + bytes;
    return address;
  }
  void release(uint64_t address, Bytes bytes) override {
    context_.release(address);
    held_bytes_ -= bytes;
  }
  Bytes free_bytes() override { return context_.free_bytes(); }

  bool run(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers,
           int layer) override {
    parent_.send(one_line({{"layer", layer}, {"operation", operation.key()}}));
    return live_ == nullptr || live_->run(operation, engine, buffers);
  }

  Bytes obtainable_bytes(bool failed) const {
    const Bytes seen = std::min(least_obtainable_bytes_, limit_bytes_);
    return failed && last_refused_bytes_ > 0 ? std::min(seen, last_refused_bytes_ - 1) : seen;
  }

 private:
  Context& context_;
  LiveDevice* live_;
  const Channel& parent_;
  Bytes limit_bytes_;
  Bytes held_bytes_ = 0;
  Bytes least_obtainable_bytes_ = limits::kTensorBytes;
  Bytes last_refused_bytes_ = 0;
};

}  // namespace

Rehearsal rehearse(int ordinal, const Schedule& schedule, const Workload& workload, Workspaces& workspaces,
                   Bytes allocator_limit_bytes, const std::function<void(double)>& progress) {
  KnownEngines engines(schedule.trace, workspaces);
  // Expandable segments are rehearsed as separate pages, in which a layer cannot run.
  const bool runs_layers = workspaces.measurer() != nullptr &&
                           workload.options.allocator == AllocatorKind::standard &&
                           workload.framework.behaviours.cudnn_api == CudnnApi::engines;
  if (workspaces.measurer() != nullptr) workspaces.measurer()->stop();

  const auto play = [&](Context& context, LiveDevice* live, const Channel& parent) -> Json {
    RealDevice device(context, live, parent, allocator_limit_bytes);
    const Replay result = replay(schedule, workload, engines, device);
    const Bytes obtainable = device.obtainable_bytes(result.failure.has_value());
    Bytes spare = obtainable;
    for (const Bytes bytes : result.peak.allocated) spare -= bytes;
    return {{"passed", !result.failure},
            {"failed_layer", result.failure ? result.failure->layer : kNone},
            {"obtainable", obtainable},
            {"spare", std::max<Bytes>(spare, 0)}};
  };
  Child child([&](Channel& parent) {
    reply_with(parent, [&] {
      if (runs_layers) {
        LiveDevice live(ordinal, workspaces.measurer()->cudnn_path);
        return play(live.context(), &live, parent);
      }
      const Driver driver;
      Context context(driver, ordinal);
      return play(context, nullptr, parent);
    });
  });

  Json last = {{"layer", kNone}, {"operation", ""}};
  try {
    for (size_t calls = 0;; ++calls) {
      const Json reply = await_reply(child, device_patience());
      if (reply.contains("passed")) {
        return {.passed = reply["passed"],
                .ran_layers = runs_layers,
                .spare_bytes = reply["spare"],
                .layer = schedule.layer_name(reply["failed_layer"]),
                .obtainable_bytes = reply["obtainable"]};
      }
      last = reply;
      progress(std::min(1.0, static_cast<double>(calls) / static_cast<double>(schedule.trace.calls.size())));
    }
  } catch (const MachineError& error) {
    throw DeviceFault(error.what(), last["operation"], schedule.layer_name(last["layer"]));
  }
}

}  // namespace plan
