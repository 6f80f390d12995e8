#include "solve/search/teams.hpp"

#include <algorithm>
#include <set>

namespace plan {
namespace {

using Team = std::vector<int>;

constexpr size_t kMostSubsets = 255;

// Extends `subset` in every way that gives another sequence of kinds. False when there are too many.
bool add_subsets(const std::vector<GpuAbility>& gpus, Team& subset, std::vector<Team>& subsets) {
  std::set<int> kinds;
  for (int gpu = subset.empty() ? 0 : subset.back() + 1; gpu < std::ssize(gpus); ++gpu) {
    if (!(gpus[gpu].can_lead || gpus[gpu].can_follow) || !kinds.insert(gpus[gpu].kind).second) continue;
    if (subsets.size() == kMostSubsets) return false;
    subset.push_back(gpu);
    subsets.push_back(subset);
    if (!add_subsets(gpus, subset, subsets)) return false;
    subset.pop_back();
  }
  return true;
}

// Moves the leader to the front. False when the subset makes no team.
bool arrange(const std::vector<GpuAbility>& gpus, Team& subset) {
  const auto leader = std::find_if(subset.begin(), subset.end(), [&](int gpu) { return gpus[gpu].can_lead; });
  if (subset.size() < 2 || leader == subset.end()) return false;
  std::rotate(subset.begin(), leader, leader + 1);
  return std::all_of(subset.begin() + 1, subset.end(), [&](int gpu) { return gpus[gpu].can_follow; });
}

bool visit_best_followers(const std::vector<GpuAbility>& gpus, int leader,
                          const std::function<int64_t(int)>& strength,
                          const std::function<bool(const Team&)>& visit) {
  Team team = {leader};
  std::vector<std::pair<int64_t, int>> weakest_last;
  for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
    if (!gpus[gpu].can_follow || (gpu <= leader && gpus[gpu].can_lead)) continue;
    team.push_back(gpu);
    weakest_last.emplace_back(-strength(gpu), gpu);
  }
  std::sort(weakest_last.begin(), weakest_last.end());
  for (; !weakest_last.empty(); weakest_last.pop_back()) {
    if (!visit(team)) return false;
    std::erase(team, weakest_last.back().second);
  }
  return true;
}

}  // namespace

void for_each_team(const std::vector<GpuAbility>& gpus, const std::function<int64_t(int)>& strength,
                   const std::function<bool(const Team&)>& visit) {
  std::vector<Team> subsets;
  if (Team start; add_subsets(gpus, start, subsets)) {
    std::stable_sort(subsets.begin(), subsets.end(),
                     [](const Team& a, const Team& b) { return a.size() > b.size(); });
    for (Team& subset : subsets) {
      if (arrange(gpus, subset) && !visit(subset)) return;
    }
    return;
  }
  std::set<int> kinds;
  for (int leader = 0; leader < std::ssize(gpus); ++leader) {
    if (!gpus[leader].can_lead || !kinds.insert(gpus[leader].kind).second) continue;
    if (!visit_best_followers(gpus, leader, strength, visit)) return;
  }
}

}  // namespace plan
