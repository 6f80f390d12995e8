#pragma once

#include <nlohmann/json.hpp>

#include "card/card.hpp"
#include "model/trace.hpp"
#include "os/process.hpp"

// JSON between plan and its child processes, and in profiles.
namespace plan {

using Json = nlohmann::ordered_json;

Json card_to_json(const Card& card);
Card card_from_json(const Json& json);
Json operation_to_json(const CudnnOperation& operation);
CudnnOperation operation_from_json(const Json& json);

std::string one_line(const Json& json);

// In a child: sends what `work` gives, or the MachineError it throws.
void reply_with(const Channel& channel, const std::function<Json()>& work);
// In the parent: the reply, or that error thrown again.
Json read_reply(const std::string& line);
inline Json await_reply(Child& child, Seconds patience) { return read_reply(child.receive(patience)); }

// How long one step on the device may take: $PLAN_DEVICE_TIMEOUT seconds, or two minutes.
Seconds device_patience();

}  // namespace plan
