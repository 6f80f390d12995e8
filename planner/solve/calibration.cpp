#include "solve/calibration.hpp"

#include <Eigen/QR>

#include "memory/replay.hpp"
#include "solve/search/fitter.hpp"

namespace plan {
namespace {

using Points = std::vector<std::pair<int64_t, Bytes>>;

// Least squares, with neither the constant nor the slope below zero.
CostLine fit_line(const Points& points) {
  Eigen::MatrixX2d design(points.size(), 2);
  Eigen::VectorXd values(points.size());
  for (Eigen::Index row = 0; row < values.size(); ++row) {
    design(row, 0) = 1;
    design(row, 1) = static_cast<double>(points[row].first);
    values(row) = static_cast<double>(points[row].second);
  }
  const auto counts = design.col(1);
  Eigen::Vector2d line(values.mean(), 0);
  if (counts.maxCoeff() > counts.minCoeff()) line = design.householderQr().solve(values);
  if (line(1) < 0) line = {values.mean(), 0};
  if (line(0) < 0)
    line = {0, points.size() > 1 ? std::max(counts.dot(values) / counts.squaredNorm(), 0.0) : 0};
  return {std::llround(line(0)), std::llround(line(1))};
}

}  // namespace

Calibrated calibrate(const Job& job, Size input, const std::vector<Observation>& observations) {
  Schedules schedules(job.workload);
  const Gpu& gpu = job.gpus[0];
  Points residuals;
  for (const Observation& seen : observations) {
    if (seen.bytes > gpu.card.nominal_bytes && seen.bytes > gpu.free_bytes) {
      throw InputError(strf("--observed {}: {} is more than the {} has; name the card you saw it on",
                            seen.batch, format_bytes(seen.bytes), gpu.card.name));
    }
    Placement placement{.chunks = default_split(job, seen.batch, static_cast<int>(job.gpus.size())),
                        .inputs = {input}};
    placement.gpus.resize(placement.chunks.size());
    const GpuShare share = gpu_share(job, placement, 0);
    const Budget budget = budget_for(job, gpu, share);
    PaperDevice device(budget.capacity(Budget::kSteps - 1), budget.outside_bytes, budget.when_full);
    const Replay predicted = replay(*schedules.get(gpu.card, share), job.workload, job.engines(gpu), device);
    if (predicted.failure) {
      throw InputError(
          strf("--observed {}: that batch is predicted not to run on the {}, so the model or its settings "
               "differ from the run you saw; check --input, --precision and --framework",
               seen.batch, gpu.card.name));
    }
    residuals.emplace_back(share.chunk, seen.bytes - predicted.peak_reserved_bytes);
  }
  const CostLine line = fit_line(residuals);
  const bool below =
      std::any_of(residuals.begin(), residuals.end(), [](const auto& point) { return point.second < 0; });
  return {.overhead = {.fixed_bytes = line.fixed_bytes, .per_image_bytes = line.per_image_bytes},
          .saw_too_little = below};
}

std::optional<CostLine> fit_cost_line(const Job& job, Schedules& schedules, const Placement& placement) {
  const Gpu& gpu = job.gpus[placement.gpus[0]];
  Fitter fitter(job, schedules);
  Points points;
  for (const int64_t more : {0, 1}) {
    const GpuShare share = gpu_share(job, placement, 0, placement.chunks[0] + more, placement.total() + more);
    try {
      const std::optional<Bytes> floor = fitter.floor_bytes(share);
      if (!floor) return std::nullopt;
      points.emplace_back(share.chunk, *floor + budget_for(job, gpu, share).context_bytes);
    } catch (const ShapeError&) {
      return std::nullopt;
    }
  }
  return fit_line(points);
}

}  // namespace plan
