#pragma once

#include "solve/remembered.hpp"
#include "solve/schedules.hpp"

namespace plan {

// Without cuDNN's share, rounding or gaps. So it is known before cuDNN is asked, and no replay needs less.
Bytes most_live_bytes(const Trace& trace);

// Answers "does this share fit on this GPU?" for the searches, once for each distinct question.
class Fitter {
 public:
  struct Demands {
    bool first_choice_only = false;
    bool no_search_risk = false;
    // What passes will probably go to the checker, which needs more of cuDNN's answers than a search does.
    bool is_for_the_answer = false;
  };

  Fitter(const Job& searched, Schedules& schedules, Demands demands);
  Fitter(const Job& searched, Schedules& schedules) : Fitter(searched, schedules, {}) {}

  bool fits(int gpu, const GpuShare& share);
  bool fits(const Placement& placement);
  bool is_rejected(const GpuShare& share);                  // The network does not take that size.
  std::optional<Bytes> floor_bytes(const GpuShare& share);  // As tensor_floor.
  // Room left by the tensors alone; nothing when they are past a limit. Throws ShapeError.
  std::optional<Bytes> headroom(int gpu, const GpuShare& share);
  // Equal for GPUs that always give equal answers: the position of the first of them.
  int kind_of(int gpu) const { return kinds_[gpu]; }

  bool all_alike() const { return all_alike_; }

  const Job& job;

 private:
  Bytes floor_or_mark(const GpuShare& share);
  Bytes spare_beside_tensors(const Gpu& gpu, const GpuShare& share);  // Negative where they have no room.
  bool passes(const Gpu& gpu, const GpuShare& share, Bytes spare_bytes);
  bool verdict(const Gpu& gpu, const GpuShare& share);

  Schedules& schedules_;
  Demands demands_;
  Remembered remembered_;
  std::vector<int> kinds_;
  bool has_seen_failure_ = false;  // In a replay.
  bool all_alike_ = true;
  std::map<std::pair<int, GpuShare>, bool> verdicts_;
};

}  // namespace plan
