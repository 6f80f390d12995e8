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

  bool fits(int gpu, const Share& share);
  std::optional<Bytes> floor_bytes(const Share& share);  // As tensor_floor.
  // Room left by the tensors alone; nothing when they are past a limit. Throws ShapeError.
  std::optional<Bytes> headroom(int gpu, const Share& share);
  // Equal for GPUs that always give equal answers.
  int kind_of(int gpu) const { return kinds_[gpu]; }

  bool all_alike() const { return *std::max_element(kinds_.begin(), kinds_.end()) == 0; }

  const Job& job;

 private:
  bool passes(const Gpu& gpu, const Share& share);
  int64_t remembered(const std::string& question, const Share& share,
                     const std::function<int64_t()>& work_out);

  Schedules& schedules_;
  Demands demands_;
  std::string recipe_key_;
  std::vector<int> kinds_;
  std::map<std::pair<int, Share>, bool> verdicts_;
};

}  // namespace plan
