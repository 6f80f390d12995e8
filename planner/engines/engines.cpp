#include "engines/engines.hpp"

namespace plan {

std::string encode(const Engines& engines) {
  std::string text = strf("{} {} {}", static_cast<int>(engines.depth), static_cast<int>(engines.source),
                          engines.taken_bytes);
  for (const Engine& e : engines.list) {
    text += strf(" {} {} {} {} {} {:d}", e.id, e.position, e.workspace_bytes, e.reserve_bytes, e.nanoseconds,
                 e.fourier);
  }
  return text;
}

bool is_plausible(const Engines& engines) {
  const auto is_size = [](Bytes bytes) { return bytes >= 0 && bytes <= limits::kTensorBytes; };
  return !engines.list.empty() && is_size(engines.taken_bytes) &&
         std::all_of(engines.list.begin(), engines.list.end(), [&](const Engine& e) {
           return is_size(e.workspace_bytes) && is_size(e.reserve_bytes) && e.nanoseconds >= 0 &&
                  e.position >= 0;
         });
}

std::optional<Engines> decode_engines(std::string_view text) {
  constexpr size_t kHead = 3;
  constexpr size_t kPerEngine = 6;
  std::vector<int64_t> n;
  for (const std::string& word : split(text, ' ')) {
    const auto number = to_integer(word);
    if (!number || *number < 0) return std::nullopt;
    n.push_back(*number);
  }
  if (n.size() % kPerEngine != kHead || n[0] > static_cast<int>(Engines::Depth::timed) ||
      n[1] > static_cast<int>(Source::estimated)) {
    return std::nullopt;
  }
  Engines engines{{}, static_cast<Engines::Depth>(n[0]), static_cast<Source>(n[1]), n[2]};
  for (size_t at = kHead; at < n.size(); at += kPerEngine) {
    engines.list.push_back({static_cast<int>(n[at]), static_cast<int>(n[at + 1]), n[at + 2], n[at + 3],
                            n[at + 4], n[at + 5] != 0});
  }
  return engines.list.empty() || is_plausible(engines) ? std::optional(engines) : std::nullopt;
}

}  // namespace plan
