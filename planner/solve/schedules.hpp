#pragma once

#include "card/card.hpp"
#include "schedule/schedule.hpp"

namespace plan {

// Builds schedules, and remembers the last few.
class Schedules {
 public:
  explicit Schedules(const Workload& workload) : workload_(workload) {}

  std::shared_ptr<const Schedule> get(const Card& card, const GpuShare& share);

 private:
  using Key = std::pair<std::array<int, 3>, GpuShare>;

  const Workload& workload_;
  std::vector<std::pair<Key, std::shared_ptr<const Schedule>>> recent_;
};

}  // namespace plan
