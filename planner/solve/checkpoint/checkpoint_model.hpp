#pragma once

#include "schedule/schedule.hpp"

namespace plan {

// What checkpointing each block of a network would save and cost, from one step with each. The savings of
// different blocks nearly add up, so this proposes choices; only a replay says whether one fits.
class CheckpointModel {
 public:
  struct Candidate {
    std::string name;
    std::vector<const Span*> calls;
    double arithmetic = 0;      // Of all the calls.
    Bytes saving_bytes = 0;     // For each call, from its end until its backward pass.
    Bytes overshoot_bytes = 0;  // How much fuller the call itself gets.

    bool overlaps(const Candidate& other) const;
  };
  using Choice = std::vector<int>;  // Positions among the candidates, in rising order. None overlap.

  CheckpointModel(const Workload& workload, const GpuShare& share);

  // Modules where the description names any, and else its blocks; in the order they start.
  const std::vector<Candidate>& candidates() const { return candidates_; }
  size_t layer_count() const { return peaks_.size(); }
  double arithmetic(const Choice& choice) const;
  Strings names(const Choice& choice) const;

  // The most that the tensors take with nothing recomputed, and the least to which any choice brings that.
  Bytes plain_peak_bytes() const { return peak_between(0, peaks_.size()); }
  Bytes least_peak_bytes() const;
  // The least arithmetic with which the tensors stay within this; nothing if they cannot.
  std::optional<Choice> cheapest_within(Bytes bytes) const;

 private:
  void find_candidates(const Workload& workload);
  Bytes peak_between(size_t first, size_t last) const;
  Choice without_overlaps(Choice choice) const;

  std::shared_ptr<const Graph> graph_;
  std::vector<Bytes> peaks_;  // By layer, forward or backward, with nothing recomputed.
  std::vector<Candidate> candidates_;
};

}  // namespace plan
