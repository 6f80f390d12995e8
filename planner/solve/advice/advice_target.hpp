#pragma once

#include "answer/answer.hpp"
#include "solve/search/fitter.hpp"

namespace plan {

// How far a job gets with a goal.
struct Reach {
  double amount = 0;   // To compare by; 0 when nothing fits.
  std::string figure;  // The batch, scale or input, as it is printed.
  bool meets_goal = false;
  double images_per_second = 0;  // As Remedy::Speed.
};

// The goal of an answer, to be asked again of changed jobs.
class AdviceTarget {
 public:
  explicit AdviceTarget(const Evidence& evidence);

  Reach reach_of(const Job& job) const;
  // How the batch or the scales that are wanted run, if they do. It is quicker than reach_of.
  std::optional<Placement> running_on(Fitter& fitter) const;

  const char* quantity() const;  // "batch", "scale" or "input".
  std::string wanted() const;
  bool is_about_batch() const { return !scales_ && !input_goal_; }
  const std::optional<TestScales>& scales() const { return scales_; }
  int64_t batch() const { return batch_; }
  Size input() const { return placement_.inputs[0]; }
  // Empty where the split is free to change.
  std::vector<int64_t> given_chunks() const {
    return placement_is_given_ ? placement_.chunks : std::vector<int64_t>();
  }

 private:
  double top_scale() const;
  Reach scale_reach(const Job& job, Schedules& schedules, Fitter& fitter, const TestScales& goal) const;

  Placement placement_;
  bool placement_is_given_ = false;
  int64_t batch_ = 0;
  Preference prefers_;
  std::optional<BatchLimits> limits_;  // Set when the largest batch was asked for.
  std::optional<TestScales> scales_;
  std::optional<LargestInput> input_goal_;
};

}  // namespace plan
