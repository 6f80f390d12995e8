#include "rehearse/rehearsal.hpp"

#include "device/live_device.hpp"
#include "device/workspaces.hpp"
#include "engines/wire.hpp"
#include "memory/replay.hpp"

namespace plan {
namespace {

// More than the whole of cuDNN's library of engines, so with this much free no kernel lacks room.
constexpr Bytes kAllKernelsBytes = kGiB;

// The answers, gathered beforehand: the child cannot share the parent's connection to cuDNN.
class KnownEngines : public EngineSource {
 public:
  KnownEngines(const Trace& trace, EngineSource& source) {
    for (const CudnnOperation& operation : trace.operations)
      known_[operation] = source.engines(operation, Engines::Depth::all);
  }
  const Engines& engines(const CudnnOperation& operation, Engines::Depth /*depth*/) override {
    return known_.at(operation);
  }

 private:
  std::unordered_map<CudnnOperation, Engines, CudnnOperationHash> known_;
};

class RealDevice : public Device {
 public:
  RealDevice(Context& context, LiveDevice* live, const Channel& parent, const RehearsalRoom& room)
      : Device(room.when_full), context_(context), live_(live), parent_(parent), room_(room) {}

  std::optional<uint64_t> obtain(Bytes bytes) override {
    const auto address =
        held_bytes_ + bytes <= room_.capacity_bytes ? context_.allocate(bytes) : std::nullopt;
    if (address) held_bytes_ += bytes;
    least_obtainable_bytes_ = std::min(least_obtainable_bytes_, held_bytes_ + context_.free_bytes());
    if (!address) {
      last_refused_bytes_ = held_bytes_ + bytes;
      last_run_failed_ = false;
    }
    return address;
  }
  void release(uint64_t address, Bytes bytes) override {
    context_.release(address);
    held_bytes_ -= bytes;
  }
  Bytes free_bytes() override {
    return std::min(context_.free_bytes(), room_.capacity_bytes - held_bytes_ + room_.outside_bytes);
  }

  bool run(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers,
           int layer) override {
    parent_.send(one_line({{"layer", layer}, {"operation", operation.key()}}));
    last_run_failed_ = live_ != nullptr && !live_->run(operation, engine, buffers);
    return !last_run_failed_;
  }

  // The latest thing to fail was a layer's run, and not an allocation.
  bool last_run_failed() const { return last_run_failed_; }

  Bytes obtainable_bytes(bool failed) const {
    const Bytes seen = std::min(least_obtainable_bytes_, room_.limit_bytes);
    return failed && !last_run_failed_ && last_refused_bytes_ > 0 ? std::min(seen, last_refused_bytes_ - 1)
                                                                  : seen;
  }

 private:
  Context& context_;
  LiveDevice* live_;
  const Channel& parent_;
  RehearsalRoom room_;
  Bytes held_bytes_ = 0;
  Bytes least_obtainable_bytes_ = limits::kTensorBytes;
  Bytes last_refused_bytes_ = 0;
  bool last_run_failed_ = false;
};

}  // namespace

Rehearsal rehearse(int ordinal, const Schedule& schedule, const Workload& workload, Workspaces& workspaces,
                   const RehearsalRoom& room, const std::function<void(double)>& progress) {
  KnownEngines engines(schedule.trace, workspaces);
  // Expandable segments are rehearsed as separate pages, in which a layer cannot run.
  const bool runs_layers = workspaces.measurer() != nullptr &&
                           workload.options.allocator == AllocatorKind::standard &&
                           workload.framework.behaviours.cudnn_api == CudnnApi::engines;
  if (workspaces.measurer() != nullptr) workspaces.measurer()->stop();

  const auto play = [&](Context& context, LiveDevice* live, const Channel& parent) -> Json {
    RealDevice device(context, live, parent, room);
    const Replay result = replay(schedule, workload, engines, device);
    const bool kernel_failed = result.failure && device.last_run_failed();
    if (kernel_failed && context.free_bytes() > kAllKernelsBytes)
      throw MachineError(
          strf("no engine would run it, although {} was free", format_bytes(context.free_bytes())));
    const Bytes obtainable = device.obtainable_bytes(result.failure.has_value());
    Bytes spare = obtainable;
    for (const Bytes bytes : result.peak.allocated) spare -= bytes;
    return {{"passed", !result.failure},
            {"failed_layer", result.failure ? result.failure->layer : kNone},
            {"kernel_failed", kernel_failed},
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
                .obtainable_bytes = reply["obtainable"],
                .lacked_room_for_kernel = reply["kernel_failed"]};
      }
      last = reply;
      progress(std::min(1.0, static_cast<double>(calls) / static_cast<double>(schedule.trace.calls.size())));
    }
  } catch (const MachineError& error) {
    throw DeviceFault(error.what(), last["operation"], schedule.layer_name(last["layer"]));
  }
}

}  // namespace plan
