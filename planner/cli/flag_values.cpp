#include "cli/flag_values.hpp"

#include "model/trainer/trainer.hpp"

namespace plan {

Margin parse_margin(const std::string& text) {
  if (!text.ends_with('%'))
    return {.fraction = 0, .bytes = parse_bytes(text, "--margin (or write a share, such as 5%)")};
  const std::optional<double> percent = to_number(text.substr(0, text.size() - 1));
  if (!percent || *percent < 0 || *percent >= 100)
    throw InputError(strf("--margin must be from 0% to below 100%, not {}", in_quotes(text)));
  return {.fraction = *percent / 100};
}

Observation parse_observation(const std::string& text) {
  const Strings parts = split(text, '=');
  if (parts.size() != 2)
    throw InputError(strf("--observed takes BATCH=SIZE, such as 8=9500MiB, not {}", in_quotes(text)));
  return {.batch = parse_count(parts[0], "the batch in --observed", limits::kBatch),
          .bytes = parse_bytes(parts[1], "the size in --observed")};
}

std::vector<int64_t> parse_chunks(const std::string& text) {
  std::vector<int64_t> chunks;
  for (const std::string& item : split(text, ','))
    chunks.push_back(parse_count(item, "each of --chunks", limits::kBatch));
  return chunks;
}

std::vector<double> parse_scales(const std::string& text) {
  std::vector<double> scales;
  for (const std::string& item : split(text, ',')) scales.push_back(parse_scale(item));
  if (scales.size() > limits::kScales)
    throw InputError(strf("--scales is past the limit of {} values", limits::kScales));
  return scales;
}

std::vector<int> parse_devices(const std::string& text) {
  std::vector<int> devices;
  for (const std::string& item : split(text, ',')) {
    const int64_t number = to_integer(item).value_or(-1);
    if (number < 0 || number > limits::kGpus || has_item(devices, number)) {
      throw InputError(
          strf("--device takes different numbers from 0, such as 0,1, not {}; name a card with --gpu",
               in_quotes(item)));
    }
    devices.push_back(static_cast<int>(number));
  }
  return devices;
}

void add_assignment(const std::string& flag, const std::string& text, Assignments& assignments) {
  const size_t sign = text.find('=');
  if (sign == std::string::npos || sign == 0 || sign + 1 == text.size())
    throw InputError(strf("{} takes NAME=VALUE, not {}", flag, in_quotes(text)));
  assignments[std::string(trim(text.substr(0, sign)))] = trim(text.substr(sign + 1));
}

}  // namespace plan
