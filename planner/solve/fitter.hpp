#pragma once

#include "solve/job.hpp"
#include "solve/schedules.hpp"

namespace plan {

// Everything about a workload but its model, for which the cache of searches is kept.
std::string cache_key(const Workload& workload);

// Answers "does this share fit on this GPU?" for the searches, once for each distinct question.
class Fitter {
 public:
  struct Demands {
    bool first_choice_only = false;
    bool no_search_risk = false;
  };

  Fitter(const Job& searched, Schedules& schedules, Demands demands);
  Fitter(const Job& searched, Schedules& schedules) : Fitter(searched, schedules, {}) {}

  bool fits(int gpu, const GpuShare& share);
  bool fits(const Placement& placement);
  std::optional<Bytes> floor_bytes(const GpuShare& share);  // As tensor_floor.
  // Room left by the tensors alone; nothing when they are past a limit. Throws ShapeError.
  std::optional<Bytes> headroom(int gpu, const GpuShare& share);
  // Equal for GPUs that always give equal answers: the position of the first of them.
  int kind_of(int gpu) const { return kinds_[gpu]; }

  bool all_alike() const { return all_alike_; }

  const Job& job;

 private:
  bool passes(const Gpu& gpu, const GpuShare& share);
  std::string stored_key(const std::string& question, const GpuShare& share) const;
  std::optional<int64_t> recall(const std::string& question, const GpuShare& share) const;
  void remember(const std::string& question, const GpuShare& share, int64_t answer) const;
  bool verdict(const Gpu& gpu, const GpuShare& share);

  Schedules& schedules_;
  Demands demands_;
  std::string workload_key_;
  std::vector<int> kinds_;
  bool all_alike_ = true;
  std::map<std::pair<int, GpuShare>, bool> verdicts_;
};

}  // namespace plan
