#include "solve/scale_search.hpp"

#include <cmath>

#include "solve/batch_search.hpp"
#include "solve/scan.hpp"

namespace plan {
namespace {

using Headroom = std::function<std::optional<Bytes>(int64_t)>;

// A size that the network rejects tells nothing about memory, so the nearest smaller one that it takes stands
// in.
Headroom skipping_rejected_sizes(Headroom headroom) {
  return [headroom = std::move(headroom)](int64_t index) -> std::optional<Bytes> {
    constexpr int64_t kMostSkipped = 16;
    for (int64_t tried = index; tried >= std::max<int64_t>(1, index - kMostSkipped); --tried) {
      try {
        return headroom(tried);
      } catch (const ShapeError&) {
        continue;
      }
    }
    return index <= kMostSkipped ? std::optional<Bytes>(0) : std::nullopt;
  };
}

bool test_fits(Fitter& fitter, Size image, const std::vector<double>& scales, int64_t batch) {
  return fitter.fits(0, gpu_share(fitter.job, test_placement(fitter.job, image, scales, batch), 0));
}

}  // namespace

Size input_at(const SizeRule& rule, Size like, int64_t index) {
  const int64_t longer = rule.side_at(index);
  const double ratio = static_cast<double>(std::min(like.height, like.width)) /
                       static_cast<double>(std::max(like.height, like.width));
  int64_t shorter = std::max<int64_t>(std::llround(static_cast<double>(longer) * ratio), 1);
  if (rule.multiple > 1)
    shorter = rule.side_at(std::max<int64_t>(rule.index_at_most(shorter + rule.multiple / 2), 1));
  return like.height >= like.width ? Size{longer, shorter} : Size{shorter, longer};
}

std::optional<Placement> largest_input(Fitter& fitter, Size like, int64_t total) {
  const Job& job = fitter.job;
  const SizeRule& rule = job.workload.model.trainer.sizes;
  const auto split_at = [&](Size input) { return BatchSearch(fitter, {{}, {}, {input}}).split(total); };
  if (rule.fixed) return split_at(like);
  // However the batch is split, some GPU takes at least this much, and none has more room than the roomiest.
  const int64_t gpus = std::clamp<int64_t>(total / job.least_chunk(), 1, std::ssize(job.gpus));
  const auto roomiest = std::max_element(job.gpus.begin(), job.gpus.end(), [](const Gpu& a, const Gpu& b) {
    return a.free_bytes < b.free_bytes;
  });
  const Headroom headroom = [&](int64_t index) {
    const Placement shape{std::vector<int>(gpus), {}, {input_at(rule, like, index)}};
    return fitter.headroom(static_cast<int>(roomiest - job.gpus.begin()),
                           gpu_share(job, shape, static_cast<int>(gpus) - 1, ceil_div(total, gpus), total));
  };
  const int64_t bound =
      last_with_headroom(1, rule.index_at_most(limits::kSide), skipping_rejected_sizes(headroom));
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

std::vector<FrontierPoint> frontier(Fitter& fitter, Size like, int64_t least_total) {
  constexpr double kSideRatio = 1.19;  // Between points, so that every second one halves the batch.
  const SizeRule& rule = fitter.job.workload.model.trainer.sizes;
  const std::optional<Placement> top = largest_input(fitter, like, least_total);
  if (!top) return {};
  const auto index_of = [&](Size size) { return rule.index_at_most(std::max(size.height, size.width)); };
  const int64_t last = index_of(top->inputs[0]);
  std::set<Size> inputs = {top->inputs[0]};
  if (index_of(like) < last) inputs.insert(like);
  for (int64_t index = std::max<int64_t>(std::min(index_of(like), last) / 4, 1); index < last && !rule.fixed;
       index = std::max(index + 1, scaled_by(index, kSideRatio))) {
    inputs.insert(input_at(rule, like, index));
  }
  std::vector<FrontierPoint> points;
  for (const Size input : inputs) {
    try {
      const std::optional<Placement> setting = BatchSearch(fitter, {{}, {}, {input}}).largest();
      if (!setting) continue;
      while (!points.empty() && points.back().batch <= setting->total())
        points.pop_back();  // Beaten on both counts.
      points.push_back({input, setting->total()});
    } catch (const ShapeError&) {
      continue;
    }
  }
  return points;
}

Placement test_placement(const Job& job, Size image, const std::vector<double>& scales, int64_t batch) {
  Placement setting{{0}, {batch}, {}, image};
  for (const double scale : scales) setting.inputs.push_back(test_input(job.workload.model, image, scale));
  return setting;
}

std::vector<double> fitting_scales(Fitter& fitter, Size image, std::vector<double> candidates,
                                   int64_t batch) {
  const std::optional<double> required = fitter.job.workload.testing().required_scale;
  if (test_fits(fitter, image, candidates, batch)) return candidates;
  std::erase_if(candidates, [&](double scale) { return !test_fits(fitter, image, {scale}, batch); });
  while (!candidates.empty() && !test_fits(fitter, image, candidates, batch)) {
    const auto order = [&](double a, double b) {
      return std::pair(a != required, a) < std::pair(b != required, b);
    };
    candidates.erase(std::max_element(candidates.begin(), candidates.end(), order));
  }
  if (required && !has_item(candidates, *required)) candidates.clear();
  return candidates;
}

LargestScale largest_scale(Fitter& fitter, Size image, int64_t batch, const std::vector<double>& earlier,
                           std::optional<double> below) {
  const Job& job = fitter.job;
  const bool pixels = job.workload.testing().unit == ScaleUnit::pixels;
  const auto scale_at = [&](int64_t index) { return static_cast<double>(index) / (pixels ? 1 : 100); };
  const auto setting_at = [&](int64_t index) { return test_placement(job, image, {scale_at(index)}, batch); };
  const int64_t most = pixels ? limits::kSide : 100 * limits::kSide / std::max(image.height, image.width);
  const Headroom headroom = [&](int64_t index) {
    return fitter.headroom(0, gpu_share(job, setting_at(index), 0));
  };
  int64_t bound = last_with_headroom(1, most, skipping_rejected_sizes(headroom));
  while (below && bound > 0 && scale_at(bound) >= *below) --bound;
  const auto fits = [&](int64_t n) {
    std::vector<double> scales = earlier;
    std::erase_if(scales, [&](double scale) { return scale > scale_at(n); });
    if (!has_item(scales, scale_at(n))) scales.push_back(scale_at(n));
    return test_fits(fitter, image, {scale_at(n)}, batch) && test_fits(fitter, image, scales, batch);
  };
  constexpr int64_t kExactIndex = 2048;
  std::optional<int64_t> index = largest_fitting(1, bound, kExactIndex, fits);
  if (!index || *index == most) return {std::nullopt, index.has_value()};
  while (*index < bound && fits(*index + 1)) ++*index;
  return {scale_at(*index), false};
}

}  // namespace plan
