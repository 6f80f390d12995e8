#include "solve/search/team_search.hpp"

#include <numeric>
#include <set>

#include "schedule/replicas.hpp"
#include "solve/search/scan.hpp"

namespace plan {
namespace {

constexpr int64_t kExactChunk = 512;

int64_t sum_of(const std::vector<int64_t>& values) {
  return std::accumulate(values.begin(), values.end(), int64_t{0});
}

// As level as the caps allow. The odd images go to the last GPUs, since the first has most else to carry.
std::optional<std::vector<int64_t>> fill_level(int64_t total, const std::vector<int64_t>& caps) {
  if (sum_of(caps) < total) return std::nullopt;
  std::vector<int64_t> chunks(caps.size());
  const auto fill = [&](int64_t level) {
    std::transform(caps.begin(), caps.end(), chunks.begin(),
                   [&](int64_t cap) { return std::min(cap, level); });
    return total - sum_of(chunks);
  };
  int64_t left = fill(last_with_headroom(1, total, fill));
  for (size_t i = caps.size(); i-- > 0 && left > 0;) {
    if (chunks[i] < caps[i]) {
      ++chunks[i];
      --left;
    }
  }
  return chunks;
}

}  // namespace

Placement TeamSearch::placed(Chunks chunks) const {
  Placement placement = team_;
  placement.gpus.resize(chunks.size());
  placement.chunks = std::move(chunks);
  return placement;
}

std::optional<Bytes> TeamSearch::headroom(int position, int64_t chunk, int64_t total) {
  return fitter_.headroom(team_.gpus[position], gpu_share(job_, team_, position, chunk, total));
}

bool TeamSearch::fits(int position, int64_t chunk, int64_t total) {
  return chunk >= job_.least_chunk() &&
         fitter_.fits(team_.gpus[position], gpu_share(job_, team_, position, chunk, total));
}

int64_t TeamSearch::tensor_bound(int position, int64_t least, int64_t most, int64_t total) {
  return last_with_headroom(least, most,
                            [&](int64_t chunk) { return headroom(position, chunk, std::max(total, chunk)); });
}

int64_t TeamSearch::cap(int position, int64_t least, int64_t most, int64_t total) {
  return largest_fitting(least, tensor_bound(position, least, most, total), kExactChunk,
                         [&](int64_t chunk) { return fits(position, chunk, std::max(total, chunk)); })
      .value_or(0);
}

int64_t TeamSearch::follower_cap(int position) {
  const int peers = gpu_share(job_, team_, position, 1, 1).gpus;
  const auto [entry, added] = follower_caps_.try_emplace({fitter_.kind_of(team_.gpus[position]), peers});
  if (added) entry->second = cap(position, job_.least_chunk(), limits::kBatch, 0);
  return entry->second;
}

// A leader that gathers the batch can rule out hundreds of teams. One bound for each chunk spares looking at
// each.
bool TeamSearch::is_too_much_to_lead(int64_t chunk, int64_t total) {
  if (count() <= kFewGpus || !first_gpu_holds_total(job_.workload)) return false;
  std::map<int64_t, int64_t>& bounds = totals_led_[fitter_.kind_of(team_.gpus[0])];
  const auto above = bounds.upper_bound(chunk);
  if (above != bounds.begin() && total > std::prev(above)->second) return true;
  const auto [entry, added] = bounds.try_emplace(chunk);
  if (added)
    entry->second =
        last_with_headroom(chunk, limits::kBatch, [&](int64_t all) { return headroom(0, chunk, all); });
  return total > entry->second;
}

// The most that the GPUs after the first can take between them; 0 if one of them can take nothing.
int64_t TeamSearch::followers_bound() {
  Chunks caps;
  for (int position = 1; position < count(); ++position) caps.push_back(follower_cap(position));
  const auto lowest = std::min_element(caps.begin(), caps.end());
  if (*lowest == 0) return 0;
  if (job_.split() == Split::free) return sum_of(caps);
  return *lowest * std::ssize(caps) + (lowest - caps.begin());
}

std::optional<TeamSearch::Chunks> TeamSearch::largest_even(const BatchLimits& limits, int64_t beaten) {
  const int64_t unit = limits.multiple_of / std::gcd(limits.multiple_of, int64_t{count()});
  std::vector<int> distinct = {0};
  std::set<int> kinds;
  for (int position = 1; position < count(); ++position) {
    if (kinds.insert(fitter_.kind_of(team_.gpus[position])).second) distinct.push_back(position);
  }
  const int64_t least = ceil_div(std::max(job_.least_chunk(), beaten / count() + 1), unit);
  if (is_too_much_to_lead(least * unit, least * unit * count())) return std::nullopt;
  int64_t bound = limits.most / count() / unit;
  for (const int position : distinct) {
    bound = last_with_headroom(least, bound,
                               [&](int64_t n) { return headroom(position, n * unit, n * unit * count()); });
  }
  const auto units = largest_fitting(least, bound, ceil_div(kExactChunk, unit), [&](int64_t n) {
    return std::all_of(distinct.begin(), distinct.end(),
                       [&](int position) { return fits(position, n * unit, n * unit * count()); });
  });
  return units ? std::optional(Chunks(count(), *units * unit)) : std::nullopt;
}

std::optional<TeamSearch::Chunks> TeamSearch::largest_uneven(const BatchLimits& limits, int64_t beaten) {
  const int64_t least = job_.least_chunk();
  const int64_t followers = followers_bound();
  if (followers < least * (count() - 1)) return std::nullopt;
  const auto least_first = [&](int64_t total) { return std::max(least, total - followers); };
  const auto room_at = [&](int64_t total) { return headroom(0, least_first(total), total); };
  const int64_t least_total = std::max(least * count(), beaten + 1);
  if (least_total > limits.most || is_too_much_to_lead(least, least_total) ||
      room_at(least_total).value_or(-1) < 0)
    return std::nullopt;
  // Up to here the first GPU's chunk stays the least, so the line bends; search each straight part on its
  // own.
  const int64_t bend = std::min(followers + least, limits.most);
  int64_t bound = bend - 1 + last_with_headroom(1, limits.most - bend + 1, [&](int64_t n) {
                    return room_at(bend - 1 + n);
                  });
  if (bound < bend) bound = last_with_headroom(least * count(), bend, room_at);
  // The first GPU may be full of the others' images alone. Past the exact range, those are counted in steps.
  if (const int64_t crowded = std::min(bound, bend); first_gpu_holds_total(job_.workload) &&
                                                     crowded > kExactChunk &&
                                                     !fits(0, least_first(crowded), crowded)) {
    const int64_t fewest = std::max(kExactChunk, least * count());
    bound = largest_fitting(fewest, crowded, kExactChunk, [&](int64_t total) {
              return cap(0, least, total - least * (count() - 1), total) > 0;
            }).value_or(std::min(crowded, fewest - 1));
  }
  const int64_t unit = limits.multiple_of;
  std::optional<Chunks> chunks;
  largest_fitting(ceil_div(least_total, unit), bound / unit, ceil_div(kExactChunk * count(), unit),
                  [&](int64_t n) { return (chunks = split(n * unit)).has_value(); });
  return chunks;
}

std::optional<TeamSearch::Chunks> TeamSearch::largest(const BatchLimits& limits, int64_t beaten) {
  return count() == 1 || job_.split() == Split::even ? largest_even(limits, beaten)
                                                     : largest_uneven(limits, beaten);
}

std::optional<TeamSearch::Chunks> TeamSearch::split(int64_t total) {
  if (count() > 1 && job_.split() != Split::even) {
    if (Chunks level(count(), total / count()); total % count() == 0 && all_fit(level)) return level;
    if (followers_bound() < job_.least_chunk() * (count() - 1)) return std::nullopt;
    return job_.split() == Split::free ? split_freely(total) : split_first_plus_even(total);
  }
  const Chunks chunks = default_split(job_, total, count());
  if (is_distributed(job_.workload, count()) && chunks.front() != chunks.back()) return std::nullopt;
  return all_fit(chunks) ? std::optional(chunks) : std::nullopt;
}

std::optional<TeamSearch::Chunks> TeamSearch::split_first_plus_even(int64_t total) {
  const int64_t others = count() - 1;
  const int64_t least = std::max(job_.least_chunk(), total - followers_bound());
  const int64_t most = tensor_bound(0, least, total - others * job_.least_chunk(), total);
  const int64_t even = std::max(least, std::min(total / count(), most));
  for (int64_t distance = 0; even - distance >= least || even + distance <= most; ++distance) {
    for (const int64_t first : {even - distance, even + distance}) {
      if (first < least || first > most) continue;
      Chunks chunks = {first};
      for (int64_t i = 0; i < others; ++i)
        chunks.push_back((total - first) / others + (i < (total - first) % others ? 1 : 0));
      if (all_fit(chunks)) return chunks;
    }
  }
  return std::nullopt;
}

std::optional<TeamSearch::Chunks> TeamSearch::split_freely(int64_t total) {
  Chunks caps = {total};
  for (int position = 1; position < count(); ++position) caps.push_back(follower_cap(position));
  std::optional<Chunks> level = fill_level(total, caps);
  if (level && all_fit(*level)) return level;
  const int64_t least_first = std::max(job_.least_chunk(), total - (sum_of(caps) - total));
  caps[0] = cap(0, least_first, total - (count() - 1) * job_.least_chunk(), total);
  level = caps[0] > 0 ? fill_level(total, caps) : std::nullopt;
  if (!level || all_fit(*level)) return level;
  return around_holes(*level, caps, total);
}

// A chunk below a GPU's cap may still not fit. This finds the split of least squared sizes among those that
// do, looking ever further from the ideal.
std::optional<TeamSearch::Chunks> TeamSearch::around_holes(const Chunks& ideal, const Chunks& caps,
                                                           int64_t total) {
  struct Step {
    double cost;
    int64_t chunk;
  };
  const int64_t widest = std::min(*std::max_element(caps.begin(), caps.end()), kExactChunk);
  for (int64_t reach = 1; reach < 2 * widest; reach *= 2) {
    std::vector<std::map<int64_t, Step>> best(count() +
                                              1);  // By how many images the GPUs so far are over the ideal.
    best[0][0] = {0, 0};
    for (int position = 0; position < count(); ++position) {
      for (int64_t chunk = ideal[position] - reach;
           chunk <= std::min(ideal[position] + reach, caps[position]); ++chunk) {
        if (!fits(position, chunk, total)) continue;
        for (const auto& [over, before] : best[position]) {
          const Step step{before.cost + static_cast<double>(chunk * chunk), chunk};
          const auto [entry, added] = best[position + 1].try_emplace(over + chunk - ideal[position], step);
          if (step.cost < entry->second.cost) entry->second = step;
        }
      }
    }
    if (!best.back().contains(0)) continue;
    Chunks chunks(count());
    int64_t over = 0;
    for (int position = count() - 1; position >= 0; --position) {
      chunks[position] = best[position + 1].at(over).chunk;
      over -= chunks[position] - ideal[position];
    }
    return chunks;
  }
  return std::nullopt;
}

}  // namespace plan
