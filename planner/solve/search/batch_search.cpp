#include "solve/search/batch_search.hpp"

namespace plan {

std::vector<GpuAbility> BatchSearch::abilities() {
  std::vector<GpuAbility> all;
  // GPUs that are all alike can all serve, or none can.
  if (fitter_.all_alike()) return std::vector<GpuAbility>(job_.gpus.size());
  const int64_t least = job_.least_chunk();
  for (int gpu = 0; gpu < std::ssize(job_.gpus); ++gpu) {
    const int kind = fitter_.kind_of(gpu);  // The position of the first GPU like it.
    team_.choose({gpu, gpu});
    const auto serves = [&](int position) {
      return team_.fits(position, least, 2 * least) ||
             team_.cap(position, least, limits::kBatch, 2 * least) > 0;
    };
    all.push_back(kind < gpu ? all[kind]
                             : GpuAbility{.kind = kind, .can_lead = serves(0), .can_follow = serves(1)});
  }
  return all;
}

// By the tensors alone, and in a team of two, which is never harder than a larger one.
bool BatchSearch::may_hold(int gpu, int position, int64_t chunk) {
  KnownRoom& known = known_room_[{fitter_.kind_of(gpu), position}];
  if (chunk > known.enough_for && chunk < known.too_little_for) {
    team_.choose({gpu, gpu});
    (team_.headroom(position, chunk, chunk).value_or(-1) >= 0 ? known.enough_for : known.too_little_for) =
        chunk;
  }
  return chunk <= known.enough_for;
}

// However a total is split, some GPU takes at least its even part.
bool BatchSearch::may_reach(const std::vector<int>& gpus, int64_t total) {
  const int64_t part = ceil_div(total, std::ssize(gpus));
  return part <= job_.least_chunk() ||
         std::any_of(gpus.begin() + 1, gpus.end(), [&](int gpu) { return may_hold(gpu, 1, part); }) ||
         may_hold(gpus[0], 0, part);
}

void BatchSearch::try_teams(int64_t most_total, const std::function<int64_t()>& wanted,
                            const std::function<bool()>& search) {
  bool done = false;
  const auto strength = [&](int gpu) {
    team_.choose({gpu, gpu});
    return fitter_.all_alike() ? 0 : team_.follower_cap(1);
  };
  for_each_team(abilities(), strength, [&](const std::vector<int>& gpus) {
    if (std::ssize(gpus) * job_.least_chunk() > most_total || !may_reach(gpus, wanted())) return true;
    team_.choose(gpus);
    return !(done = search());
  });
  // Alone, a GPU keeps no copies or buffers for others.
  std::vector<int> roomiest_first = first_gpus(job_.gpus.size());
  std::stable_sort(roomiest_first.begin(), roomiest_first.end(),
                   [&](int a, int b) { return job_.gpus[a].free_bytes > job_.gpus[b].free_bytes; });
  for (const int gpu : roomiest_first) {
    if (done || fitter_.kind_of(gpu) != gpu) continue;
    team_.choose({gpu});
    done = search();
  }
}

void BatchSearch::visit_teams(int64_t least_total, int64_t most_total,
                              const std::function<void(TeamSearch&)>& visit) {
  try_teams(
      most_total, [&] { return least_total; },
      [&] {
        visit(team_);
        return false;
      });
}

BatchSearch::Makeup BatchSearch::makeup_of(const std::vector<int>& gpus) const {
  std::set<int> followers;
  for (size_t position = 1; position < gpus.size(); ++position)
    followers.insert(fitter_.kind_of(gpus[position]));
  return {fitter_.kind_of(gpus[0]), followers};
}

std::optional<Placement> BatchSearch::largest(const BatchLimits& limits) {
  std::optional<Placement> best;
  int64_t best_total = 0;
  std::set<Makeup> searched;
  try_teams(
      limits.most, [&] { return best_total + 1; },
      [&] {
        // Where chunks may differ, a GPU like one that is kept only adds room, once every GPU has its least
        // chunk.
        const bool repeats = job_.split() != Split::even && std::ssize(team_.gpus()) > TeamSearch::kFewGpus &&
                             best_total >= job_.least_chunk() * std::ssize(team_.gpus()) &&
                             !searched.insert(makeup_of(team_.gpus())).second;
        if (const auto chunks = repeats ? std::nullopt : team_.largest(limits, best_total)) {
          searched.insert(makeup_of(team_.gpus()));
          best = team_.placed(*chunks);
          best_total = best->total();
        }
        return best_total + limits.multiple_of > limits.most;
      });
  return best;
}

std::optional<Placement> BatchSearch::largest_on_all(const BatchLimits& limits) {
  team_.choose(first_gpus(job_.gpus.size()));
  const auto chunks = team_.largest(limits, 0);
  return chunks ? std::optional(team_.placed(*chunks)) : std::nullopt;
}

std::optional<Placement> BatchSearch::split(int64_t total) {
  std::optional<Placement> found;
  try_teams(
      total, [&] { return total; },
      [&] {
        if (const auto chunks = team_.split(total)) found = team_.placed(*chunks);
        return found.has_value();
      });
  return found;
}

}  // namespace plan
