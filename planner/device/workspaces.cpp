#include "device/workspaces.hpp"

#include <utility>

namespace plan {
namespace {

constexpr const char* kOverheadKey = "overhead";

std::optional<Engines> cached(const Cache& cache, const std::string& key, Engines::Depth depth) {
  auto engines = decode_engines(cache.find(key).value_or(""));
  return engines && engines->depth >= depth ? engines : std::nullopt;
}

// With a 1x1 filter cuDNN turns to cuBLASLt, so a build that the simulated one cannot serve shows it here.
CudnnOperation trial_layer() {
  return {.tf32 = true,
          .input = {1, 8, 8, 8},
          .filter = {8, 8, 1, 1},
          .output = {1, 8, 8, 8},
          .stride = {1, 1},
          .padding = {0, 0},
          .dilation = {1, 1}};
}

}  // namespace

const Engines& Workspaces::engines(const CudnnOperation& operation, Engines::Depth depth) {
  const auto found = known_.find(operation);
  if (found != known_.end() && found->second.depth >= depth) return found->second;
  std::optional<Engines> answer;
  // cuDNN 9 says nothing about a framework that runs on cuDNN 7.
  if (api_ == CudnnApi::engines) {
    answer = from_device(operation, depth, 0);
    if (!answer && operation.is_convolution()) answer = from_query(operation, depth);
  }
  if (!answer || answer->list.empty()) answer = estimate_engines(operation, card_, api_);
  return known_[operation] = std::move(*answer);
}

std::optional<Engines> Workspaces::from_device(const CudnnOperation& operation, Engines::Depth depth,
                                               Bytes spare_bytes) {
  if (!measured_cache_ && recording_.layers.empty()) return std::nullopt;
  // A profile is played back for other searches than this one, so it holds whole lists.
  if (depth == Engines::Depth::leading) depth = Engines::Depth::all;
  const std::string key = operation.key();
  const auto recorded = recording_.layers.find(key);
  if (recorded != recording_.layers.end() && recorded->second.depth >= depth) return recorded->second;
  if (!measured_cache_) return std::nullopt;
  std::optional<Engines> answer = cached(*measured_cache_, key, depth);
  if (!answer) {
    answer = measurer_->ask(operation, depth, spare_bytes);
    measured_cache_->store(key, encode(*answer));
  }
  return recording_.layers[key] = *answer;
}

std::string Workspaces::description() const {
  return recording_.device_description.empty() ? device_description(card_) : recording_.device_description;
}

void Workspaces::expect_questions(Engines::Depth depth) {
  if (api_ != CudnnApi::engines || measured_cache_) return;
  CudnnBuild* build = build_chosen_ ? build_ : builds_.likeliest(card_);
  if (build == nullptr) return;
  // Loading cuDNN and its first answer take a tenth of a second.
  const std::string device = description();
  if (CudnnProcess& process = build->process_for(device); !process.is_running())
    process.ask_ahead({device, trial_layer(), depth});
}

void Workspaces::expect(std::span<const CudnnOperation> operations, Engines::Depth depth) {
  if (build_ == nullptr || !queried_cache_ || measured_cache_ || !recording_.layers.empty()) return;
  const std::string device = description();
  for (const CudnnOperation& operation : operations) {
    const auto found = known_.find(operation);
    const bool is_known = found != known_.end() && found->second.depth >= depth;
    if (operation.is_convolution() && !is_known && !cached(*queried_cache_, operation.key(), depth))
      build_->process_for(device).ask_ahead({device, operation, depth});
  }
}

Engines Workspaces::ask_build(CudnnBuild& build, const CudnnOperation& operation, Engines::Depth depth) {
  if (!queried_cache_)
    queried_cache_.emplace(strf("queried {} {}", build.identity, description()), use_cache_);
  const std::string key = operation.key();
  if (auto known = cached(*queried_cache_, key, depth)) return *known;
  Engines answer = build.query(description(), operation, depth);
  queried_cache_->store(key, encode(answer));
  return answer;
}

void Workspaces::choose_build() {
  if (std::exchange(build_chosen_, true)) return;
  const auto answers = [&](CudnnBuild& build) {
    queried_cache_.reset();
    try {
      if (ask_build(build, trial_layer(), Engines::Depth::first).list.empty())
        throw MachineError("it offers no engine");
    } catch (const ChildLost& error) {
      why_passed_over_ = strf("{}: {}", printable(build.path), error.what());
      throw;
    }
  };
  build_ = builds_.first(card_, false, answers, why_estimated_);
  if (build_ == nullptr) why_passed_over_.clear();  // It is among the reasons for estimating.
}

std::vector<Engine> Workspaces::timed_engines(const CudnnOperation& operation) {
  const auto recorded = recording_.layers.find(operation.key());
  std::vector<Engine> timed =
      recorded == recording_.layers.end() ? std::vector<Engine>() : recorded->second.list;
  std::erase_if(timed, [](const Engine& engine) { return engine.nanoseconds == 0; });
  return timed;
}

std::string Workspaces::identity() {
  if (api_ != CudnnApi::engines) return card_.name;
  if (measured_cache_ || recording_.cudnn_version != 0) return "";
  choose_build();
  return build_ != nullptr && why_estimated_.empty() ? strf("{} {}", card_.name, build_->identity) : "";
}

std::optional<Engines> Workspaces::from_query(const CudnnOperation& operation, Engines::Depth depth) {
  choose_build();
  if (build_ == nullptr) return std::nullopt;
  try {
    return ask_build(*build_, operation, depth);
  } catch (const MachineError& error) {
    why_estimated_ = strf("cuDNN gave no answer for {}: {}", operation.key(), error.what());
    return std::nullopt;
  }
}

std::string Workspaces::attach(int ordinal, int driver_version) {
  std::string why_not;
  const CudnnBuild* build = builds_.first(
      card_, true,
      [&](CudnnBuild& candidate) { measurer_ = std::make_unique<Measurer>(ordinal, candidate.path); },
      why_not);
  if (build == nullptr) return why_not;
  measured_cache_.emplace(strf("timed {} {} driver {} cudnn {} for {}", card_.name, device_description(card_),
                               driver_version, build->version, build->cuda_version),
                          use_cache_);
  const Bytes remembered = to_integer(measured_cache_->find(kOverheadKey).value_or("")).value_or(0);
  recording_ = {.driver_version = driver_version,
                .cudnn_version = build->version,
                .device_description = measurer_->description,
                .overhead_bytes = std::max(measurer_->overhead_bytes, remembered)};
  return "";
}

bool Workspaces::measure(const CudnnOperation& operation, bool timed, Bytes spare_bytes) {
  if (measurer_ == nullptr || api_ != CudnnApi::engines) return false;
  const Engines::Depth depth =
      timed && operation.is_convolution() ? Engines::Depth::timed : Engines::Depth::ran;
  Engines::Depth& attempted = attempted_[operation.key()];
  if (attempted >= depth) return false;
  attempted = depth;
  if (auto answer = from_device(operation, depth, spare_bytes)) known_[operation] = std::move(*answer);
  return true;
}

Bytes Workspaces::settle_overhead() {
  if (!measured_cache_ || measurer_->overhead_bytes <= recording_.overhead_bytes)
    return recording_.overhead_bytes;
  recording_.overhead_bytes = std::max(recording_.overhead_bytes, measurer_->own_overhead_bytes());
  measured_cache_->store(kOverheadKey, std::to_string(recording_.overhead_bytes));
  return recording_.overhead_bytes;
}

std::string Workspaces::cudnn_version() const {
  if (!recording_.layers.empty()) return format_cudnn_version(recording_.cudnn_version);
  return build_ != nullptr ? format_cudnn_version(build_->version) : "";
}

}  // namespace plan
