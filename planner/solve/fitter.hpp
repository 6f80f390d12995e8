#pragma once

#include "solve/job.hpp"

namespace plan {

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
  std::optional<Bytes> floor_bytes(const GpuShare& share);  // As tensor_floor.
  // Room left by the tensors alone; nothing when they are past a limit. Throws ShapeError.
  std::optional<Bytes> headroom(int gpu, const GpuShare& share);
  // Equal for GPUs that always give equal answers.
  int kind_of(int gpu) const { return kinds_[gpu]; }

  bool all_alike() const { return *std::max_element(kinds_.begin(), kinds_.end()) == 0; }

  const Job& job;

 private:
  bool passes(const Gpu& gpu, const GpuShare& share);
  int64_t remembered(const std::string& question, const GpuShare& share,
                     const std::function<int64_t()>& work_out);

  Schedules& schedules_;
  Demands demands_;
  std::string workload_key_;
  std::vector<int> kinds_;
  std::map<std::pair<int, GpuShare>, bool> verdicts_;
};

}  // namespace plan
