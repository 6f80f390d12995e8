#include "engines/wire.hpp"

#include "os/files.hpp"

namespace plan {

Json card_to_json(const Card& card) {
  return {{"name", card.name},
          {"capability", card.capability},
          {"multiprocessors", card.multiprocessors},
          {"total_bytes", card.total_bytes},
          {"l2_bytes", card.l2_bytes},
          {"shared_per_block_bytes", card.shared_per_block_bytes},
          {"threads_per_multiprocessor", card.threads_per_multiprocessor},
          {"clock_khz", card.clock_khz},
          {"memory_clock_khz", card.memory_clock_khz},
          {"platform", name_of(card.platform)}};
}

Card card_from_json(const Json& json) {
  return {.name = json.at("name"),
          .capability = json.at("capability"),
          .multiprocessors = json.at("multiprocessors"),
          .total_bytes = json.at("total_bytes"),
          .nominal_bytes = json.at("total_bytes"),
          .l2_bytes = json.at("l2_bytes"),
          .shared_per_block_bytes = json.at("shared_per_block_bytes"),
          .threads_per_multiprocessor = json.at("threads_per_multiprocessor"),
          .clock_khz = json.at("clock_khz"),
          .memory_clock_khz = json.at("memory_clock_khz"),
          .platform = parse_enum<Platform>("platform", json.at("platform").get<std::string>())};
}

Json operation_to_json(const CudnnOperation& p) {
  Json json = {p.kind, p.dtype, p.channels_last, p.tf32, p.deterministic};
  for (const Dims* dims : {&p.input, &p.filter, &p.output, &p.stride, &p.padding, &p.dilation}) {
    json.push_back(std::vector<int64_t>(dims->begin(), dims->end()));
  }
  return json;
}

CudnnOperation operation_from_json(const Json& json) {
  CudnnOperation p{
      .kind = json[0], .dtype = json[1], .channels_last = json[2], .tf32 = json[3], .deterministic = json[4]};
  size_t at = 5;
  for (Dims* dims : {&p.input, &p.filter, &p.output, &p.stride, &p.padding, &p.dilation}) {
    for (const Json& value : json[at++]) dims->push_back(value);
  }
  return p;
}

std::string one_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void reply_with(const Channel& channel, const std::function<Json()>& work) {
  try {
    channel.send(one_line(work()));
  } catch (const MachineError& error) {
    channel.send(one_line({{"error", error.what()}}));
  }
}

Json read_reply(const std::string& line) {
  Json reply = Json::parse(line);
  if (reply.contains("error")) throw MachineError(reply["error"].get<std::string>());
  return reply;
}

Seconds device_patience() {
  constexpr double kDefaultSeconds = 120;
  constexpr double kMostSeconds = 86'400;
  return Seconds(
      std::clamp(to_number(environment("PLAN_DEVICE_TIMEOUT")).value_or(kDefaultSeconds), 0.1, kMostSeconds));
}

}  // namespace plan
