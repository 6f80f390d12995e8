#pragma once

#include "solve/fitter.hpp"

namespace plan {

// Searches for the batch and its split at one input size.
class BatchSearch {
 public:
  // `shape` gives the inputs; its GPUs and chunks are for the search to choose.
  BatchSearch(Fitter& fitter, Placement shape)
      : fitter_(fitter), job_(fitter.job), shape_(std::move(shape)) {}

  // The largest total within the job's limits. GPUs too small for the least chunk are left out.
  std::optional<Placement> largest();
  // Exactly this total, as evenly as memory and the trainer allow.
  std::optional<Placement> split(int64_t total);

 private:
  using Chunks = std::vector<int64_t>;

  int count() const { return static_cast<int>(shape_.gpus.size()); }
  bool fits(int position, int64_t chunk, int64_t total);
  bool all_fit(const Chunks& chunks);
  int64_t tensor_bound(int position, int64_t least, int64_t most, int64_t total);
  int64_t cap(int position, int64_t least, int64_t most, int64_t total);
  int64_t follower_cap(int position);
  int64_t followers_bound();

  std::vector<int> usable_gpus(int64_t most_gpus);
  int64_t most_gpus_led_by(int gpu, int64_t most);
  std::optional<Placement> on_usable_gpus(int64_t most_gpus,
                                          const std::function<std::optional<Chunks>()>& search);
  std::optional<Chunks> largest_even();
  std::optional<Chunks> largest_uneven();
  std::optional<Chunks> split_on_chosen(int64_t total);
  std::optional<Chunks> split_first_plus_even(int64_t total);
  std::optional<Chunks> split_freely(int64_t total);
  std::optional<Chunks> around_holes(const Chunks& ideal, const Chunks& caps, int64_t total);

  Fitter& fitter_;
  const Job& job_;
  Placement shape_;
  std::map<std::pair<int, int>, int64_t> follower_caps_;  // By kind of GPU and number of GPUs.
};

}  // namespace plan
