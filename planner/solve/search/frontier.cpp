#include "solve/search/frontier.hpp"

#include "solve/search/batch_search.hpp"
#include "solve/search/scale_search.hpp"

namespace plan {

std::set<Size> Frontier::inputs_up_to(Size top) const {
  const SizeRule& rule = fitter_.job.workload.model.trainer.sizes;
  constexpr double kSideRatio = 1.19;  // Between points, so that every second one halves the batch.
  const auto index_of = [&](Size size) { return rule.index_at_most(std::max(size.height, size.width)); };
  const int64_t last = index_of(top);
  const int64_t usual = std::min(index_of(like_), last);
  std::set<Size> inputs = {top};
  if (usual < last) inputs.insert(like_);
  for (int64_t index = std::max<int64_t>(usual / 4, 1); index < last && !rule.fixed;
       index = std::max(index + 1, scaled_by(index, kSideRatio))) {
    if (wanted_.from_a_quarter || index >= usual / 2) inputs.insert(input_at(rule, like_, index));
  }
  return inputs;
}

void Frontier::add_searches(Size top, std::vector<Search>& searches) {
  for (const Size input : inputs_up_to(top)) {
    if (!batches_.try_emplace(input).second) continue;
    searches.emplace_back([this, input] {
      try {
        batches_[input] = BatchSearch(fitter_, input).largest(wanted_.limits).value_or(Placement()).total();
      } catch (const ShapeError&) {
        batches_[input] = 0;
      }
    });
  }
}

std::vector<FrontierPoint> Frontier::points(Size top) const {
  std::vector<FrontierPoint> points;
  for (const Size input : inputs_up_to(top)) {
    const int64_t batch = batches_.at(input);
    if (batch == 0) continue;
    while (!points.empty() && points.back().batch <= batch) points.pop_back();
    points.push_back({.input = input, .batch = batch});
  }
  return points;
}

}  // namespace plan
