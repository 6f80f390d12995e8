#pragma once

#include "answer/budget.hpp"
#include "answer/placement.hpp"
#include "engines/engine_source.hpp"
#include "os/cache.hpp"
#include "schedule/workload.hpp"

namespace plan {

// Everything that decides whether a placement fits. Solving never changes it: what is learnt from a card, and
// each remedy that advice tries, makes another job.
struct Job {
  Workload workload;
  std::vector<Gpu> gpus;
  Allowance allowance;
  EngineSources* engine_sources = nullptr;
  // What has been worked out about this model, in this run or an earlier one.
  Cache* earlier_searches = nullptr;

  int64_t least_chunk() const { return workload.mode == Mode::train ? workload.training().least_chunk : 1; }
  Split split() const;
  bool has_unlike_cards() const;
  int roomiest_gpu() const;
  EngineSource& engines(const Gpu& gpu) const {
    return engine_sources->of(gpu.card, workload.framework.behaviours.cudnn_api);
  }
  Job on_gpus(const std::vector<int>& positions) const;
};

// A GPU's part, with whatever cannot affect its memory left out, so that equal parts compare equal. The
// placement's own chunks are not read.
GpuShare gpu_share(const Job& job, const Placement& placement, int position, int64_t chunk, int64_t total);
inline GpuShare gpu_share(const Job& job, const Placement& placement, int position) {
  return gpu_share(job, placement, position, placement.chunks[position], placement.total());
}

Budget budget_for(const Job& job, const Gpu& gpu, const GpuShare& share);

// How the trainer divides a total when nothing else says. Trailing GPUs may get nothing, and are left off.
std::vector<int64_t> default_split(const Job& job, int64_t total, int gpus);

// Test scales run in turn on the first GPU.
Placement test_placement(const Job& job, Size image, const std::vector<double>& scales, int64_t batch);

}  // namespace plan
