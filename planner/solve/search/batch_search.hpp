#pragma once

#include <set>

#include "solve/search/team_search.hpp"
#include "solve/search/teams.hpp"

namespace plan {

// Searches for the batch and its split at one input size, on whichever of the job's GPUs serve best: the
// teams of solve/search/teams.hpp, and then each kind of GPU alone. Of equal answers, the one on the most
// GPUs is taken.
class BatchSearch {
 public:
  BatchSearch(Fitter& fitter, Size input) : fitter_(fitter), job_(fitter.job), team_(fitter, input) {}

  // Since a longer list of GPUs has all the teams of a shorter one, adding a GPU never lowers this total.
  // That is exact for up to eight GPUs; among more, the teams that are unlikely to win are passed over.
  std::optional<Placement> largest(const BatchLimits& limits = {});
  // The same, but with every GPU taking part.
  std::optional<Placement> largest_on_all(const BatchLimits& limits);
  // Exactly this total, as evenly as memory and the trainer allow.
  std::optional<Placement> split(int64_t total);
  // Each team, and then each kind of GPU alone, that may take a total in this range.
  void visit_teams(int64_t least_total, int64_t most_total, const std::function<void(TeamSearch&)>& visit);

 private:
  // The largest chunk whose tensors are known to have room, and the smallest known to have none.
  struct KnownRoom {
    int64_t enough_for = 0;
    int64_t too_little_for = limits::kBatch + 1;
  };

  using Makeup = std::pair<int, std::set<int>>;  // The kind of a team's leader, and those of its followers.

  Makeup makeup_of(const std::vector<int>& gpus) const;
  std::vector<GpuAbility> abilities();
  bool may_hold(int gpu, int position, int64_t chunk);
  bool may_reach(const std::vector<int>& gpus, int64_t total);
  // Chooses in turn each team, and each GPU alone, that may reach `wanted()`, until `search` returns true.
  void try_teams(int64_t most_total, const std::function<int64_t()>& wanted,
                 const std::function<bool()>& search);

  Fitter& fitter_;
  const Job& job_;
  TeamSearch team_;
  std::map<std::pair<int, int>, KnownRoom> known_room_;  // By kind of GPU, as leader (0) or follower (1).
};

}  // namespace plan
