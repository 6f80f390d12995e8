#include "device/machine.hpp"

#include "card/card_request.hpp"
#include "os/files.hpp"

namespace plan {

Workspaces& Machine::of(const Card& card, CudnnApi api) {
  for (const Entry& entry : entries_) {
    if (entry.card == card && entry.api == api) return *entry.workspaces;
  }
  entries_.push_back({card, api, std::make_unique<Workspaces>(card, api, builds_, use_cache_)});
  return *entries_.back().workspaces;
}

std::vector<Gpu> Machine::from_profiles(const Strings& paths) {
  std::vector<Gpu> gpus;
  for (const std::string& path : paths) {
    for (ProfiledGpu& gpu : read_profile(read_text(path, limits::kLogOrProfileBytes).content, path)) {
      add_absent_gpus(gpus, {.card = gpu.card, .free_bytes = gpu.free_bytes});
      gpus.back().measured_overhead_bytes = gpu.recording.overhead_bytes;
      Workspaces& workspaces = of(gpu.card);
      EngineTable earlier = workspaces.recording().layers;
      gpu.recording.layers.merge(earlier);
      workspaces.play_back(std::move(gpu.recording));
    }
  }
  return gpus;
}

std::vector<Gpu> Machine::visible(const std::vector<int>& devices) {
  visible_ = find_visible_gpus(devices);
  std::vector<int> chosen = devices;
  for (const VisibleGpu& gpu : visible_.gpus) {
    if (devices.empty()) chosen.push_back(gpu.ordinal);
  }
  std::vector<Gpu> gpus;
  for (const int ordinal : chosen) {
    if (ordinal >= std::ssize(visible_.gpus)) {
      throw InputError(visible_.gpus.empty()
                           ? strf("--device {}: no GPU is visible ({}); name a card with --gpu", ordinal,
                                  visible_.why_none)
                           : strf("--device {}: the visible GPUs are numbered 0 to {}", ordinal,
                                  visible_.gpus.size() - 1));
    }
    const VisibleGpu& gpu = visible_.gpus[ordinal];
    gpus.push_back({.card = gpu.card, .free_bytes = gpu.free_bytes, .entry = gpu.entry, .ordinal = ordinal});
  }
  if (const Strings reasons = why_unavailable(); !gpus.empty() && reasons.size() == gpus.size()) {
    throw MachineError(strf("{}. Try again when it is free, or plan without it by naming the card: --gpu {}",
                            join(reasons, "; "), shell_word(gpus[0].card.name)));
  }
  return gpus;
}

Strings Machine::why_unavailable() const {
  Strings reasons;
  for (const VisibleGpu& gpu : visible_.gpus) {
    if (!gpu.why_unavailable.empty())
      reasons.push_back(
          strf("GPU {} ({}) is unavailable: {}", gpu.ordinal, gpu.card.name, gpu.why_unavailable));
  }
  return reasons;
}

Strings Machine::attach(const std::vector<Gpu>& gpus) {
  std::vector<Gpu> roomiest_first = gpus;
  std::stable_sort(roomiest_first.begin(), roomiest_first.end(),
                   [](const Gpu& a, const Gpu& b) { return a.free_bytes > b.free_bytes; });
  Strings reasons;
  std::vector<Card> done;
  for (const Gpu& gpu : roomiest_first) {
    if (!gpu.ordinal || gpu.free_bytes == 0 || has_item(done, gpu.card)) continue;
    done.push_back(gpu.card);
    const std::string why_not = of(gpu.card).attach(*gpu.ordinal, visible_.driver_version);
    if (!why_not.empty()) reasons.push_back(strf("cannot measure on the {}: {}", gpu.card.name, why_not));
  }
  return reasons;
}

}  // namespace plan
