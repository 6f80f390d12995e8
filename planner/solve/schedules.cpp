#include "solve/schedules.hpp"

namespace plan {

std::shared_ptr<const Schedule> Schedules::get(const Card& card, const GpuShare& share) {
  const Key key{{card.capability, card.multiprocessors, card.threads_per_multiprocessor}, share};
  for (const auto& [known, schedule] : recent_) {
    if (known == key) return schedule;
  }
  recent_.emplace_back(key,
                       std::make_shared<const Schedule>(build_schedule(workload_, card.hardware(), share)));
  constexpr size_t kMostKept = 8;
  if (recent_.size() > kMostKept) {
    recent_.erase(recent_.begin());
  }
  return recent_.back().second;
}

std::optional<Bytes> Schedules::floor_bytes(const GpuShare& share) {
  if (const auto known = floors_.find(share); known != floors_.end()) return known->second;
  return floors_.emplace(share, tensor_floor(workload_, share)).first->second;
}

}  // namespace plan
