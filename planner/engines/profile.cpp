#include "engines/profile.hpp"

#include "engines/wire.hpp"

namespace plan {
namespace {

constexpr int kProfileFormat = 1;
constexpr int kMostProfileDepth = 8;
const Strings& depth_names() {
  static const Strings names = {"first", "leading", "all", "ran", "timed"};
  return names;
}

// Sorted keys: the ordered kind looks keys up one by one, and a profile has thousands.
using Document = nlohmann::json;

Document layer_to_json(const Engines& engines) {
  Document list = Document::array();
  for (const Engine& e : engines.list)
    list.push_back({e.id, e.position, e.workspace_bytes, e.reserve_bytes, e.nanoseconds, e.fourier ? 1 : 0});
  return {{"depth", depth_names()[static_cast<size_t>(engines.depth)]},
          {"taken_bytes", engines.taken_bytes},
          {"engines", list}};
}

int64_t bounded(const Document& number, int64_t least, int64_t most, std::string_view what) {
  const auto value = number.is_string()           ? to_integer(number.get<std::string>())
                     : number.is_number_integer() ? std::optional(number.get<int64_t>())
                                                  : std::nullopt;
  if (!value || *value < least || *value > most) {
    throw InputError(strf("'{}' must be a whole number from {} to the limit of {}", what, least, most));
  }
  return *value;
}

Bytes size_at(const Document& object, const char* key) {
  return bounded(object.at(key), 0, limits::kTensorBytes, key);
}

int count_at(const Document& object, const char* key, int least, int most = std::numeric_limits<int>::max()) {
  return static_cast<int>(bounded(object.at(key), least, most, key));
}

Engines layer_from_json(const Document& json) {
  Engines engines{.depth = static_cast<Engines::Depth>(
                      choose("depth", json.at("depth").get<std::string>(), depth_names())),
                  .source = Source::measured,
                  .taken_bytes = size_at(json, "taken_bytes")};
  for (const Document& e : json.at("engines")) {
    const auto field = [&](size_t at, int64_t most) { return bounded(e.at(at), 0, most, "engines"); };
    engines.list.push_back({.id = static_cast<int>(field(0, limits::kSide)),
                            .position = static_cast<int>(field(1, limits::kSide)),
                            .workspace_bytes = field(2, limits::kTensorBytes),
                            .reserve_bytes = field(3, limits::kTensorBytes),
                            .nanoseconds = field(4, limits::kTensorBytes),
                            .fourier = field(5, 1) != 0});
  }
  if (engines.list.empty()) throw InputError("a layer has no engines");
  return engines;
}

ProfiledGpu gpu_from_json(const Document& json) {
  constexpr int kMostUnits = 1 << 16;
  const Document& c = json.at("card");
  ProfiledGpu gpu{
      .card = {.name = c.at("name"),
               .capability = count_at(c, "capability", 1, kMostUnits),
               .multiprocessors = count_at(c, "multiprocessors", 1, kMostUnits),
               .total_bytes = size_at(c, "total_bytes"),
               .nominal_bytes = size_at(c, "total_bytes"),
               .l2_bytes = size_at(c, "l2_bytes"),
               .shared_per_block_bytes = size_at(c, "shared_per_block_bytes"),
               .threads_per_multiprocessor = count_at(c, "threads_per_multiprocessor", 512, 1 << 14),
               .clock_khz = count_at(c, "clock_khz", 0),
               .memory_clock_khz = count_at(c, "memory_clock_khz", 0),
               .platform =
                   parse_enum<Platform>("platform", c.value("platform", name_of(Platform::standard)))},
      .free_bytes = size_at(json, "free_bytes"),
      .recording = {.driver_version = count_at(json, "driver_version", 0),
                    .cudnn_version = count_at(json, "cudnn_version", 0),
                    .device_description = json.at("device_description"),
                    .overhead_bytes = size_at(json, "overhead_bytes")}};
  for (const auto& [key, layer] : json.at("layers").get_ref<const Document::object_t&>()) {
    gpu.recording.layers[key] = layer_from_json(layer);
  }
  return gpu;
}

}  // namespace

std::string write_profile(const std::vector<ProfiledGpu>& gpus) {
  Document entries = Document::array();
  for (const ProfiledGpu& gpu : gpus) {
    const Recording& recording = gpu.recording;
    Document layers = Document::object();
    for (const auto& [key, engines] : recording.layers) layers[key] = layer_to_json(engines);
    entries.push_back({{"card", card_to_json(gpu.card)},
                       {"free_bytes", gpu.free_bytes},
                       {"driver_version", recording.driver_version},
                       {"cudnn_version", recording.cudnn_version},
                       {"device_description", recording.device_description},
                       {"overhead_bytes", recording.overhead_bytes},
                       {"layers", layers}});
  }
  const Document profile = {{"format", kProfileFormat}, {"gpus", entries}};
  // With a value to a line and no indent, two profiles can be compared with diff and stay small.
  return profile.dump(0, ' ', false, Document::error_handler_t::replace) + "\n";
}

std::vector<ProfiledGpu> read_profile(const std::string& text, const std::string& file) {
  const char* remedy = "record it again with 'plan measure'";
  try {
    int items = 0;
    const auto within_limits = [&](int depth, Document::parse_event_t /*event*/, Document& /*value*/) {
      if (depth > kMostProfileDepth)
        throw InputError(strf("nesting is past the limit of {} levels", kMostProfileDepth));
      if (++items > 10 * limits::kFileItems)
        throw InputError(strf("it is past the limit of {} items", 10 * limits::kFileItems));
      return true;
    };
    const Document root = Document::parse(text, within_limits, true, true);
    if (const int format = count_at(root, "format", 0); format != kProfileFormat) {
      throw InputError({file}, strf("this version of plan reads profile format {}, not {}; upgrade plan",
                                    kProfileFormat, format));
    }
    std::vector<ProfiledGpu> gpus;
    for (const Document& gpu : root.at("gpus")) gpus.push_back(gpu_from_json(gpu));
    if (gpus.empty() || gpus.size() > limits::kGpus)
      throw InputError(strf("it must list from 1 to the limit of {} GPUs", limits::kGpus));
    return gpus;
  } catch (const Document::parse_error& error) {
    throw InputError({file, line_at(text, error.byte)},
                     strf("not a profile: the JSON is broken here; {}", remedy));
  } catch (const Document::exception& error) {
    const std::string detail = error.what();
    throw InputError({file},
                     strf("not a profile:{}; {}", printable(detail.substr(detail.find(']') + 1)), remedy));
  } catch (const InputError& error) {
    if (error.located()) throw;
    throw InputError({file}, strf("not a usable profile: {}; {}", error.what(), remedy));
  }
}

}  // namespace plan
