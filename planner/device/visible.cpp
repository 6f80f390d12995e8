#include "device/visible.hpp"

#include "device/driver.hpp"
#include "device/host.hpp"
#include "engines/wire.hpp"

namespace plan {
namespace {

std::string why_no_context(const Driver& driver, int ordinal, const DriverError& error) {
  switch (driver.attribute(ordinal, abi::kComputeMode)) {
    case abi::kExclusive: return "it is in exclusive mode, and another process is using it";
    case abi::kProhibited: return "its compute mode is set to prohibited";
    default: return strf("the driver gives no context on it, as {}", error.what());
  }
}

Json survey(const std::vector<int>& wanted) {
  const Driver driver;
  Json gpus = Json::array();
  for (int ordinal = 0; ordinal < driver.device_count(); ++ordinal) {
    Json gpu = {{"card", card_to_json(driver.card(ordinal))},
                {"uuid", driver.uuid(ordinal)},
                {"free", 0},
                {"why", ""}};
    try {
      if (wanted.empty() || has_item(wanted, ordinal)) {
        const Context context(driver, ordinal);
        gpu["free"] = context.free_bytes() + context.own_bytes();
      }
    } catch (const DriverError& error) {
      if (error.status != abi::kOutOfMemory) gpu["why"] = why_no_context(driver, ordinal, error);
    }
    gpus.push_back(gpu);
  }
  return {{"gpus", gpus}, {"driver", gpus.empty() ? 0 : driver.version()}};
}

}  // namespace

VisibleGpus find_visible_gpus(const std::vector<int>& wanted) {
  VisibleGpus result;
  Json reply;
  try {
    Child child([&](Channel& channel) { reply_with(channel, [&] { return survey(wanted); }); });
    reply = await_reply(child, device_patience());
  } catch (const ChildLost& error) {
    throw MachineError(strf("the CUDA driver {}; name a card with --gpu to plan without it", error.what()));
  } catch (const MachineError& error) {
    result.why_none = error.what();
    return result;
  }
  result.driver_version = reply["driver"];
  for (const Json& gpu : reply["gpus"]) {
    const int ordinal = static_cast<int>(result.gpus.size());
    result.gpus.push_back({.ordinal = ordinal,
                           .entry = visible_entry(ordinal),
                           .uuid = gpu["uuid"],
                           .card = card_from_json(gpu["card"]),
                           .free_bytes = gpu["free"],
                           .why_unavailable = gpu["why"]});
  }
  if (result.gpus.empty()) {
    const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
    result.why_none = chosen != nullptr ? strf("CUDA_VISIBLE_DEVICES={} leaves none", in_quotes(chosen))
                                        : "the driver reports no device";
  }
  return result;
}

}  // namespace plan
