#include "device/measurer.hpp"

#include "device/live_device.hpp"
#include "engines/wire.hpp"

namespace plan {
namespace {

void serve_measurements(Channel& channel, int ordinal, const std::string& cudnn_path) {
  std::optional<LiveDevice> device;
  reply_with(channel, [&]() -> Json {
    device.emplace(ordinal, cudnn_path);
    return {{"description", device->description()},
            {"overhead", device->overhead_bytes()},
            {"free", device->free_at_start_bytes()}};
  });
  while (const auto line = channel.receive()) {
    reply_with(channel, [&]() -> Json {
      const Json request = Json::parse(*line);
      const CudnnOperation operation = operation_from_json(request[0]);
      const Engines::Depth depth = request[1];
      LiveDevice& live = device.value();
      const Engines engines = depth < Engines::Depth::ran
                                  ? live.list(operation, depth)
                                  : live.measure(operation, depth == Engines::Depth::timed, request[2]);
      return {{"engines", encode(engines)}, {"overhead", live.overhead_bytes()}};
    });
  }
}

}  // namespace

Measurer::Measurer(int gpu_ordinal, std::string cudnn) : ordinal(gpu_ordinal), cudnn_path(std::move(cudnn)) {
  start();
}

void Measurer::start() {
  child_ =
      std::make_unique<Child>([&](Channel& channel) { serve_measurements(channel, ordinal, cudnn_path); });
  const Json reply = await_reply(*child_, device_patience());
  description = reply["description"];
  free_at_start_bytes_ = reply["free"];
  overhead_bytes = reply["overhead"];
}

Bytes Measurer::own_overhead_bytes() {
  const Bytes seen_bytes = overhead_bytes;
  const Bytes free_before_bytes = free_at_start_bytes_;
  stop();
  start();
  return seen_bytes - std::max<Bytes>(free_before_bytes - free_at_start_bytes_, 0);
}

Engines Measurer::ask(const CudnnOperation& operation, Engines::Depth depth, Bytes spare_bytes) {
  try {
    if (child_ == nullptr) start();
    child_->send(one_line({operation_to_json(operation), depth, spare_bytes}));
    const Json reply = await_reply(*child_, device_patience());
    overhead_bytes = reply["overhead"];
    Engines engines = decode_engines(reply["engines"].get<std::string>()).value_or(Engines());
    if (engines.list.empty()) throw MachineError("no engine supports it");
    return engines;
  } catch (const MachineError& error) {
    stop();
    throw DeviceFault(error.what(), operation.key());
  }
}

}  // namespace plan
