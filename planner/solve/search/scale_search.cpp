#include "solve/search/scale_search.hpp"

#include <cmath>

#include "solve/search/batch_search.hpp"
#include "solve/search/scan.hpp"

namespace plan {
namespace {

using Headroom = std::function<std::optional<Bytes>(int64_t)>;

// A size that the network rejects tells nothing about memory, so the nearest smaller one that it takes stands
// in.
Headroom skipping_rejected_sizes(Fitter& fitter, int gpu, std::function<GpuShare(int64_t)> share_at) {
  return [&fitter, gpu, share_at = std::move(share_at)](int64_t index) -> std::optional<Bytes> {
    constexpr int64_t kMostSkipped = 16;
    for (int64_t tried = index; tried >= std::max<int64_t>(1, index - kMostSkipped); --tried) {
      if (const GpuShare share = share_at(tried); !fitter.is_rejected(share))
        return fitter.headroom(gpu, share);
    }
    return index <= kMostSkipped ? std::optional<Bytes>(0) : std::nullopt;
  };
}

bool test_fits(Fitter& fitter, Size image, const std::vector<double>& scales, int64_t batch) {
  return fitter.fits(test_placement(fitter.job, image, scales, batch));
}

std::vector<double> scales_fitting_together(Fitter& fitter, const TestScales& goal) {
  const auto fit = [&](const std::vector<double>& scales) {
    return test_fits(fitter, goal.image, scales, goal.batch);
  };
  const std::optional<double> required = fitter.job.workload.testing().required_scale;
  std::vector<double> scales = goal.candidates.value;
  if (fit(scales)) return scales;
  std::erase_if(scales, [&](double scale) { return !fit({scale}); });
  while (!scales.empty() && !fit(scales)) {
    const auto order = [&](double a, double b) {
      return std::pair(a != required, a) < std::pair(b != required, b);
    };
    scales.erase(std::max_element(scales.begin(), scales.end(), order));
  }
  if (required && !has_item(scales, *required)) scales.clear();
  return scales;
}

// The least candidate above all that were kept.
std::optional<double> first_dropped(const std::vector<double>& candidates, const std::vector<double>& kept) {
  std::optional<double> dropped;
  for (const double scale : candidates) {
    if (!kept.empty() && scale > *std::max_element(kept.begin(), kept.end()))
      dropped = std::min(dropped.value_or(scale), scale);
  }
  return dropped;
}

}  // namespace

Size input_at(const SizeRule& rule, Size like, int64_t index) {
  const int64_t longer = rule.side_at(index);
  const auto in_proportion = [&](const SizeRule& own, int64_t usual) {
    const double ratio = static_cast<double>(usual) / static_cast<double>(std::max(like.height, like.width));
    const int64_t side = std::max<int64_t>(std::llround(static_cast<double>(longer) * ratio), 1);
    return own.multiple > 1 ? own.nearest_to(side) : side;
  };
  const int64_t shorter = in_proportion(rule, std::min(like.height, like.width));
  const int64_t depth = like.is_volume() ? in_proportion(rule.for_depth(), like.depth) : 0;
  return like.height >= like.width ? Size{longer, shorter, depth} : Size{shorter, longer, depth};
}

std::optional<Placement> largest_input(Fitter& fitter, Size like, int64_t total,
                                       const std::vector<int64_t>& chunks) {
  const Job& job = fitter.job;
  const SizeRule& rule = job.workload.model.trainer.sizes;
  const auto split_at = [&](Size input) {
    if (chunks.empty()) return BatchSearch(fitter, input).split(total);
    const Placement given{.gpus = first_gpus(chunks.size()), .chunks = chunks, .inputs = {input}};
    return fitter.fits(given) ? std::optional(given) : std::nullopt;
  };
  if (rule.fixed) return split_at(like);
  // However the batch is split, some GPU takes at least this much, and none has more room than the roomiest.
  const int64_t gpus = chunks.empty()
                           ? std::clamp<int64_t>(total / job.least_chunk(), 1, std::ssize(job.gpus))
                           : std::ssize(chunks);
  const auto share_at = [&](int64_t index) {
    const Placement shape{.gpus = std::vector<int>(gpus), .inputs = {input_at(rule, like, index)}};
    return gpu_share(job, shape, static_cast<int>(gpus) - 1, ceil_div(total, gpus), total);
  };
  const int64_t bound = last_with_headroom(1, rule.index_at_most(limits::kSide),
                                           skipping_rejected_sizes(fitter, job.roomiest_gpu(), share_at));
  std::optional<Placement> best;
  constexpr int64_t kExactIndex = 512;
  largest_fitting(1, bound, kExactIndex, [&](int64_t index) {
    try {
      best = split_at(input_at(rule, like, index));
    } catch (const ShapeError&) {
      best.reset();
    }
    return best.has_value();
  });
  return best;
}

std::vector<double> fitting_scales(Fitter& fitter, const TestScales& goal) {
  std::vector<double> scales = scales_fitting_together(fitter, goal);
  if (!fitter.job.workload.testing().one_scale || scales.empty()) return scales;
  return {*std::max_element(scales.begin(), scales.end())};
}

LargestScale largest_scale(const Job& job, Schedules& schedules, const TestScales& goal,
                           const std::vector<double>& kept) {
  const bool may_fail_outright =
      job.workload.options.autotune && job.workload.framework.behaviours.autotunes_outside_pool;
  Fitter fitter(job, schedules, {.no_search_risk = may_fail_outright});
  const Size image = goal.image;
  const int64_t batch = goal.batch;
  const std::vector<double> earlier = job.workload.testing().one_scale ? std::vector<double>() : kept;
  const std::optional<double> below = first_dropped(goal.candidates.value, kept);
  const bool pixels = job.workload.testing().unit == ScaleUnit::pixels;
  const auto scale_at = [&](int64_t index) { return static_cast<double>(index) / (pixels ? 1 : 100); };
  const auto placement_at = [&](int64_t index) {
    return test_placement(job, image, {scale_at(index)}, batch);
  };
  const int64_t most = pixels ? limits::kSide : 100 * limits::kSide / std::max(image.height, image.width);
  const auto share_at = [&](int64_t index) { return gpu_share(job, placement_at(index), 0); };
  int64_t bound = last_with_headroom(1, most, skipping_rejected_sizes(fitter, 0, share_at));
  while (below && bound > 0 && scale_at(bound) >= *below) --bound;
  const auto fits = [&](int64_t n) {
    std::vector<double> scales = earlier;
    std::erase_if(scales, [&](double scale) { return scale > scale_at(n); });
    if (!has_item(scales, scale_at(n))) scales.push_back(scale_at(n));
    return test_fits(fitter, image, {scale_at(n)}, batch) && test_fits(fitter, image, scales, batch);
  };
  constexpr int64_t kExactIndex = 2048;
  std::optional<int64_t> index = largest_fitting(1, bound, kExactIndex, fits);
  if (!index || *index == most) return {.unbounded = index.has_value()};
  while (*index < bound && fits(*index + 1)) ++*index;
  return {.scale = scale_at(*index)};
}

}  // namespace plan
