#pragma once

#include "solve/checker.hpp"
#include "solve/side_by_side.hpp"

namespace plan {

// A job and a goal, to the evidence on a placement. It is in two steps so that the placement can be tried on
// a card before the slower second one; whatever that teaches makes another job, and so another solver.
class Solver {
 public:
  Solver(Job job, Goal goal);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  // The first of these calls searches, if the goal calls for it.
  bool has_found();
  // What the search found. Otherwise what was stated, as near as it can be run, or the least legal placement.
  const Placement& placement();
  Schedules& schedules() { return schedules_; }

  // Has the checker go over the placement, and works out the extras.
  Evidence evidence(const Extras& extras);

 private:
  void settle();
  std::optional<Placement> search();
  int64_t least_total();
  int64_t batch_or_least() { return claims_.batch ? claims_.batch->value : least_total(); }
  Placement stated_placement();

  WayOut way_out_of(const Shortage& shortage, int64_t chunk);
  Findings shortage_findings(const MemoryCheck& check);
  Location where_stated() const;
  ScalesAnswer scales_answer(const TestScales& goal);
  bool runs_scales() const;
  std::optional<Placement> largest_input_on(const Job& job);  // At the least batch.
  bool may_end_at_least_batch();
  Evidence checked_evidence(const Extras& extras);
  bool is_short_of_memory(const Evidence& evidence) const;
  void add_comparisons(const MemoryCheck& check, const Extras& extras, Evidence& evidence);

  const Job job_;
  const Goal goal_;
  const Claims claims_;
  Schedules schedules_;
  Size input_;  // The stated one, or the nearest that is legal.
  Findings broken_rules_;
  std::vector<double> kept_scales_;
  bool found_ = false;
  Placement placement_;  // It has no GPUs until it is settled.
};

// The size that a goal is planned at, or in whose proportions: the stated one, or the nearest that is legal.
Size planned_input(const Workload& workload, const Goal& goal);

}  // namespace plan
