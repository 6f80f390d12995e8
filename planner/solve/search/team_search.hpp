#pragma once

#include "answer/goal.hpp"
#include "solve/search/fitter.hpp"

namespace plan {

// Searches for the batch and its split at one input size, on a team of GPUs that all take part. The first of
// a team leads, and the others follow.
//
// A chunk that fits does not promise that a smaller one will: cuDNN's workspace and the allocator's holes
// jump about. Only the tensors' own bytes never fall as a chunk or the total grows. So each search takes its
// bound from those, and then tries candidates downwards (solve/search/scan.hpp). It also relies on this: a
// follower's memory depends on its own chunk alone, and the leader's on its chunk and the total.
class TeamSearch {
 public:
  using Chunks = std::vector<int64_t>;
  static constexpr int kFewGpus = 8;  // Larger teams are so many that it pays to rule them out in bulk.

  TeamSearch(Fitter& fitter, Size input) : fitter_(fitter), job_(fitter.job), team_{.inputs = {input}} {}

  void choose(std::vector<int> gpus) { team_.gpus = std::move(gpus); }
  const std::vector<int>& gpus() const { return team_.gpus; }
  Placement placed(Chunks chunks) const;

  // The largest total above `beaten`. An even split is solved as equal chunks.
  std::optional<Chunks> largest(const BatchLimits& limits, int64_t beaten);
  // Exactly this total, as evenly as memory and the trainer allow. An even split may leave the last GPUs
  // idle.
  std::optional<Chunks> split(int64_t total);

  // For the GPU at one position of the team.
  bool fits(int position, int64_t chunk, int64_t total);
  std::optional<Bytes> headroom(int position, int64_t chunk, int64_t total);
  int64_t cap(int position, int64_t least, int64_t most,
              int64_t total);  // The largest chunk that fits, or 0.
  int64_t follower_cap(int position);
  int64_t tensor_bound(int position, int64_t least, int64_t most, int64_t total);

 private:
  int count() const { return static_cast<int>(team_.gpus.size()); }
  bool all_fit(const Chunks& chunks) { return fitter_.fits(placed(chunks)); }
  int64_t followers_bound();
  bool is_too_much_to_lead(int64_t chunk, int64_t total);

  std::optional<Chunks> largest_even(const BatchLimits& limits, int64_t beaten);
  std::optional<Chunks> largest_uneven(const BatchLimits& limits, int64_t beaten);
  std::optional<Chunks> split_first_plus_even(int64_t total);
  std::optional<Chunks> split_freely(int64_t total);
  std::optional<Chunks> around_holes(const Chunks& ideal, const Chunks& caps, int64_t total);

  Fitter& fitter_;
  const Job& job_;
  Placement team_;                                        // Without chunks.
  std::map<std::pair<int, int>, int64_t> follower_caps_;  // By kind of GPU and GpuShare::gpus.
  std::map<int, std::map<int64_t, int64_t>>
      totals_led_;  // By kind of GPU and chunk: the most that its tensors allow.
};

}  // namespace plan
