#pragma once

#include <memory>

#include "trial/requests.hpp"

namespace plan {

// How each request of a launch follows the work of a step, which is its number of images or pixels.
class Growth {
 public:
  struct Point {
    std::shared_ptr<const Requests> requests;
    double work = 1;
  };

  struct Habits {
    bool validation_follows = false;  // The work of a step.
    bool casts_weights = false;       // To half precision.
  };

  // From one launch, it is a guess by what each block is for.
  Growth(Point base, Habits habits);
  // From two, each request is compared with the same one of the other launch.
  Growth(Point base, const Point& other, Habits habits);

  Requests at(double work) const;

 private:
  // A request of B bytes becomes B * (1 - share + share * ratio ^ power), for a ratio of work.
  struct Law {
    double share = 0;
    double power = 1;
  };

  static Law law_between(double bytes_ratio, double work_ratio, bool is_workspace);

  Point base_;
  std::vector<Law> laws_;             // By row.
  std::vector<bool> epochs_shorten_;  // Whether a pass has fewer batches as each gets larger.
};

}  // namespace plan
