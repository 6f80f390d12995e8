#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace plan {

// What one GPU can do in a team of two.
struct GpuAbility {
  int kind = 0;  // Equal for GPUs that can stand in for each other.
  bool can_lead = true;
  bool can_follow = true;
};

// Calls `visit` on teams of two or more, until it returns false. A team is a subset of the GPUs in their own
// order, except that the first of them that can lead stands in front. So every team of some GPUs is also a
// team of any list that contains them.
//
// While there are at most 255 different teams, as with any eight GPUs, all are visited, the largest first.
// Past that, each kind of leader is given its best followers by `strength`, from all of them down to one.
void for_each_team(const std::vector<GpuAbility>& gpus, const std::function<int64_t(int gpu)>& strength,
                   const std::function<bool(const std::vector<int>&)>& visit);

}  // namespace plan
