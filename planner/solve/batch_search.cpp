#include "solve/batch_search.hpp"

#include <numeric>
#include <set>

#include "schedule/replicas.hpp"
#include "solve/scan.hpp"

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

bool BatchSearch::fits(int position, int64_t chunk, int64_t total) {
  return chunk >= job_.least_chunk() &&
         fitter_.fits(shape_.gpus[position], gpu_share(job_, shape_, position, chunk, total));
}

bool BatchSearch::all_fit(const Chunks& chunks) {
  const int64_t total = sum_of(chunks);
  for (int position = 0; position < std::ssize(chunks); ++position) {
    const bool same_as_last =
        position > 1 && chunks[position] == chunks[position - 1] &&
        fitter_.kind_of(shape_.gpus[position]) == fitter_.kind_of(shape_.gpus[position - 1]);
    if (same_as_last) continue;
    if (!fits(position, chunks[position], total)) return false;
  }
  return true;
}

int64_t BatchSearch::tensor_bound(int position, int64_t least, int64_t most, int64_t total) {
  return last_with_headroom(least, most, [&](int64_t chunk) {
    return fitter_.headroom(shape_.gpus[position],
                            gpu_share(job_, shape_, position, chunk, std::max(total, chunk)));
  });
}

// The largest chunk in the range that fits, or 0.
int64_t BatchSearch::cap(int position, int64_t least, int64_t most, int64_t total) {
  return largest_fitting(least, tensor_bound(position, least, most, total), kExactChunk,
                         [&](int64_t chunk) { return fits(position, chunk, std::max(total, chunk)); })
      .value_or(0);
}

int64_t BatchSearch::follower_cap(int position) {
  const auto [entry, added] = follower_caps_.try_emplace({fitter_.kind_of(shape_.gpus[position]), count()});
  if (added) entry->second = cap(position, job_.least_chunk(), limits::kBatch, 0);
  return entry->second;
}

// The most that the GPUs after the first can take between them.
int64_t BatchSearch::followers_bound() {
  Chunks caps;
  for (int position = 1; position < count(); ++position) caps.push_back(follower_cap(position));
  if (job_.split() == Split::free) return sum_of(caps);
  const auto lowest = std::min_element(caps.begin(), caps.end());
  return *lowest * std::ssize(caps) + (lowest - caps.begin());
}

// The first GPU that can lead, then all that can follow.
std::vector<int> BatchSearch::usable_gpus(int64_t most_gpus) {
  const int64_t least = job_.least_chunk();
  const auto all = static_cast<int>(job_.gpus.size());
  const auto used = static_cast<size_t>(std::clamp<int64_t>(most_gpus, 1, all));
  std::vector<int> chosen(used);
  std::iota(chosen.begin(), chosen.end(), 0);
  // GPUs that are all alike can all serve, or none can.
  if (fitter_.all_alike()) return chosen;
  chosen.clear();
  std::map<std::pair<int, int>, bool> known;
  const auto serves = [&](int gpu, int position) {
    const auto [entry, added] = known.try_emplace({fitter_.kind_of(gpu), position});
    if (!added) return entry->second;
    shape_.gpus.assign(used, gpu);
    const int64_t total = least * count();
    return entry->second = position == 0 ? fits(0, least, total) || cap(0, least, limits::kBatch, total) > 0
                                         : follower_cap(position) > 0;
  };
  for (int gpu = 0; gpu < all && chosen.empty() && used > 1; ++gpu) {
    if (serves(gpu, 0)) chosen.push_back(gpu);
  }
  for (int gpu = 0; gpu < all && !chosen.empty() && chosen.size() < used; ++gpu) {
    if (gpu != chosen[0] && serves(gpu, 1)) chosen.push_back(gpu);
  }
  return chosen;
}

// How many GPUs, with the least chunk each, this one can hold the whole batch for.
int64_t BatchSearch::most_gpus_led_by(int gpu, int64_t most) {
  const int64_t least = job_.least_chunk();
  const auto share = [&](int64_t gpus) {
    shape_.gpus.assign(gpus, gpu);
    return gpu_share(job_, shape_, 0, least, least * gpus);
  };
  const int64_t bound =
      last_with_headroom(2, most, [&](int64_t gpus) { return fitter_.headroom(gpu, share(gpus)); });
  return largest_fitting(2, bound, kExactChunk / least,
                         [&](int64_t gpus) { return fitter_.fits(gpu, share(gpus)); })
      .value_or(1);
}

// Where the GPUs cannot do it together, the roomiest may still do it alone, as it then keeps no copies for
// others.
std::optional<Placement> BatchSearch::on_usable_gpus(int64_t most_gpus,
                                                     const std::function<std::optional<Chunks>()>& search) {
  const auto roomiest = std::max_element(job_.gpus.begin(), job_.gpus.end(), [](const Gpu& a, const Gpu& b) {
    return a.free_bytes < b.free_bytes;
  });
  const auto alone = static_cast<int>(roomiest - job_.gpus.begin());
  const auto together = [&](int64_t most) {
    shape_.gpus = usable_gpus(most);
    return count() > 1 ? search() : std::nullopt;
  };
  most_gpus = std::min(most_gpus, std::ssize(job_.gpus));
  std::optional<Chunks> chunks = together(most_gpus);
  if (!chunks && first_gpu_holds_total(job_.workload))
    chunks = together(most_gpus_led_by(alone, most_gpus - 1));
  if (!chunks) {
    shape_.gpus = {alone};
    chunks = search();
  }
  if (!chunks) return std::nullopt;
  Placement setting = shape_;
  setting.gpus.resize(chunks->size());
  setting.chunks = std::move(*chunks);
  return setting;
}

std::optional<BatchSearch::Chunks> BatchSearch::largest_even() {
  const int64_t unit = job_.multiple_of / std::gcd(job_.multiple_of, int64_t{count()});
  std::vector<int> distinct = {0};
  std::set<int> kinds;
  for (int position = 1; position < count(); ++position) {
    if (kinds.insert(fitter_.kind_of(shape_.gpus[position])).second) distinct.push_back(position);
  }
  const int64_t least = ceil_div(job_.least_chunk(), unit);
  int64_t bound = job_.max_batch / count() / unit;
  for (const int position : distinct) {
    bound = last_with_headroom(least, bound, [&](int64_t n) {
      return fitter_.headroom(shape_.gpus[position],
                              gpu_share(job_, shape_, position, n * unit, n * unit * count()));
    });
  }
  const auto units = largest_fitting(least, bound, ceil_div(kExactChunk, unit), [&](int64_t n) {
    return std::all_of(distinct.begin(), distinct.end(),
                       [&](int position) { return fits(position, n * unit, n * unit * count()); });
  });
  return units ? std::optional(Chunks(count(), *units * unit)) : std::nullopt;
}

std::optional<BatchSearch::Chunks> BatchSearch::largest_uneven() {
  const int64_t least = job_.least_chunk();
  const int64_t followers = followers_bound();
  if (followers < least * (count() - 1)) return std::nullopt;
  const auto least_first = [&](int64_t total) { return std::max(least, total - followers); };
  const auto headroom = [&](int64_t total) {
    return fitter_.headroom(shape_.gpus[0], gpu_share(job_, shape_, 0, least_first(total), total));
  };
  // Up to here the first GPU's chunk stays the least, so the line bends; search each straight part on its
  // own.
  const int64_t bend = std::min(followers + least, job_.max_batch);
  int64_t bound = bend - 1 + last_with_headroom(1, job_.max_batch - bend + 1, [&](int64_t n) {
                    return headroom(bend - 1 + n);
                  });
  if (bound < bend) bound = last_with_headroom(least * count(), bend, headroom);
  // The first GPU may be full of the others' images alone. Past the exact range, those are counted in steps.
  if (const int64_t crowded = std::min(bound, bend); first_gpu_holds_total(job_.workload) &&
                                                     crowded > kExactChunk &&
                                                     !fits(0, least_first(crowded), crowded)) {
    const int64_t fewest = std::max(kExactChunk, least * count());
    bound = largest_fitting(fewest, crowded, kExactChunk, [&](int64_t total) {
              return cap(0, least, total - least * (count() - 1), total) > 0;
            }).value_or(std::min(crowded, fewest - 1));
  }
  const int64_t unit = job_.multiple_of;
  std::optional<Chunks> chunks;
  largest_fitting(ceil_div(least * count(), unit), bound / unit, ceil_div(kExactChunk * count(), unit),
                  [&](int64_t n) { return (chunks = split_on_chosen(n * unit)).has_value(); });
  return chunks;
}

std::optional<Placement> BatchSearch::largest() {
  return on_usable_gpus(job_.max_batch / job_.least_chunk(), [&] {
    return count() == 1 || job_.split() == Split::even ? largest_even() : largest_uneven();
  });
}

std::optional<Placement> BatchSearch::split(int64_t total) {
  return on_usable_gpus(total / job_.least_chunk(), [&] { return split_on_chosen(total); });
}

std::optional<BatchSearch::Chunks> BatchSearch::split_on_chosen(int64_t total) {
  if (count() > 1 && job_.split() != Split::even) {
    if (Chunks level(count(), total / count()); total % count() == 0 && all_fit(level)) return level;
    if (followers_bound() < job_.least_chunk() * (count() - 1)) return std::nullopt;
    return job_.split() == Split::free ? split_freely(total) : split_first_plus_even(total);
  }
  const Chunks chunks = default_split(job_, total, count());
  if (is_distributed(job_.workload, count()) && chunks.front() != chunks.back()) return std::nullopt;
  const std::vector<int> all = shape_.gpus;
  shape_.gpus.resize(chunks.size());
  const bool fit = all_fit(chunks);
  shape_.gpus = all;
  return fit ? std::optional(chunks) : std::nullopt;
}

std::optional<BatchSearch::Chunks> BatchSearch::split_first_plus_even(int64_t total) {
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

std::optional<BatchSearch::Chunks> BatchSearch::split_freely(int64_t total) {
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
std::optional<BatchSearch::Chunks> BatchSearch::around_holes(const Chunks& ideal, const Chunks& caps,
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
