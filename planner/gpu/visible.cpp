#include "gpu/visible.hpp"

#include "base/files.hpp"
#include "gpu/driver.hpp"
#include "gpu/wire.hpp"

namespace plan {
namespace {

Json survey(const std::vector<int>& wanted) {
  const Driver driver;
  Json gpus = Json::array();
  for (int ordinal = 0; ordinal < driver.device_count(); ++ordinal) {
    Bytes free_bytes = 0;
    try {
      if (wanted.empty() || has_item(wanted, ordinal)) {
        const Context context(driver, ordinal);
        free_bytes = context.free_bytes() + context.own_bytes();
      }
    } catch (const MachineError&) {  // Full, or in another process's exclusive use.
      free_bytes = 0;
    }
    gpus.push_back(
        {{"card", card_to_json(driver.card(ordinal))}, {"uuid", driver.uuid(ordinal)}, {"free", free_bytes}});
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
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  const Strings entries = chosen != nullptr ? split(chosen, ',') : Strings();
  for (const Json& gpu : reply["gpus"]) {
    const size_t ordinal = result.gpus.size();
    result.gpus.push_back(
        {static_cast<int>(ordinal),
         ordinal < entries.size() ? std::string(trim(entries[ordinal])) : std::to_string(ordinal),
         gpu["uuid"], card_from_json(gpu["card"]), gpu["free"]});
  }
  if (result.gpus.empty()) {
    result.why_none = chosen != nullptr ? strf("CUDA_VISIBLE_DEVICES={} leaves none", in_quotes(chosen))
                                        : "the driver reports no device";
  }
  return result;
}

}  // namespace plan
