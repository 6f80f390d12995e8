#pragma once

#include <set>

#include "answer/answer.hpp"
#include "solve/search/fitter.hpp"
#include "solve/side_by_side.hpp"

namespace plan {

// The largest batch at a series of input sizes, from below `like` up to a top size.
class Frontier {
 public:
  Frontier(const Job& job, Schedules& schedules, Size like, const FrontierWanted& wanted)
      : fitter_(job, schedules), like_(like), wanted_(wanted) {}

  // Adds a search for each size that has not had one. So the small sizes can start before the top is known.
  void add_searches(Size top, std::vector<Search>& searches);
  // Once those have run. A point that another beats in both size and batch is left out.
  std::vector<FrontierPoint> points(Size top) const;

 private:
  std::set<Size> inputs_up_to(Size top) const;

  Fitter fitter_;
  Size like_;
  FrontierWanted wanted_;
  std::map<Size, int64_t> batches_;  // 0 where nothing fits.
};

}  // namespace plan
