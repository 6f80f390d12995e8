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

}  // namespace plan
