#include "solve/gist.hpp"

namespace plan {
namespace {

Remembered::Numbers numbers_in(const Gist& gist) {
  const Replay::Failure f = gist.failure.value_or(Replay::Failure());
  const Replay::SearchRisk r = gist.risk.value_or(Replay::SearchRisk());
  Remembered::Numbers all = {gist.fallback_layer,
                             gist.failure ? 1 : 0,
                             f.layer,
                             static_cast<int>(f.phase),
                             f.requested_bytes,
                             f.in_search ? 1 : 0,
                             gist.risk ? 1 : 0,
                             r.layer,
                             r.buffer_bytes,
                             r.candidate_bytes,
                             r.free_bytes,
                             gist.peak.reserved,
                             static_cast<int>(gist.peak.phase)};
  all.insert(all.end(), gist.peak.allocated.begin(), gist.peak.allocated.end());
  return all;
}

Gist gist_from(const Remembered::Numbers& n) {
  Gist gist{.fallback_layer = static_cast<int>(n.at(0))};
  if (n.at(1) != 0)
    gist.failure = {static_cast<int>(n.at(2)), static_cast<Phase>(n.at(3)), n.at(4), n.at(5) != 0};
  if (n.at(6) != 0) gist.risk = {static_cast<int>(n.at(7)), n.at(8), n.at(9), n.at(10)};
  gist.peak = {.reserved = n.at(11), .phase = static_cast<Phase>(n.at(12))};
  for (size_t category = 0; category < kCategories; ++category)
    gist.peak.allocated[category] = n.at(13 + category);
  return gist;
}

}  // namespace

Gist gist_of(const Replay& replayed) {
  return {.failure = replayed.failure,
          .fallback_layer = replayed.first_fallback_layer,
          .risk = replayed.risk,
          .peak = {.allocated = replayed.peak.allocated,
                   .reserved = replayed.peak_reserved_bytes,
                   .phase = replayed.peak.phase}};
}

Gist remembered_gist(const Remembered& remembered, const Gpu& gpu, const GpuShare& share, int step,
                     const std::function<Replay()>& replayed) {
  return gist_from(remembered.about_replays(gpu, share, strf("checked {}", step),
                                            [&] { return numbers_in(gist_of(replayed())); }));
}

}  // namespace plan
