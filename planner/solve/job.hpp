#pragma once

#include "gpu/machine.hpp"
#include "memory/replay.hpp"

namespace plan {

struct Margin {
  double share = 0.05;  // docs/accuracy.md has the evidence.
  std::optional<Bytes> bytes;

  Bytes of(Bytes budget) const { return bytes.value_or(scaled_by(budget, share)); }
};

// Memory outside the allocator, when the user states it or it is fitted to what they observed.
struct Overhead {
  Bytes fixed_bytes = 0;
  Bytes per_image_bytes = 0;
};

// Everything that decides whether a setting fits.
struct Job {
  Workload workload;
  std::vector<Gpu> gpus;
  EngineSources* sources = nullptr;
  Margin margin;
  std::optional<Overhead> overhead;
  std::optional<Bytes> allocator_limit;
  int64_t max_batch = limits::kBatch;
  int64_t multiple_of = 1;
  Cache* earlier_searches =
      nullptr;  // For this model. Only searches read it; the checker works everything out afresh.

  int64_t least_chunk() const { return workload.mode == Mode::train ? workload.training().least_chunk : 1; }
  Split split() const;
  EngineSource& engines(const Gpu& gpu) const {
    return sources->of(gpu.card, workload.framework.behaviours.cudnn_api);
  }
};

struct Placement {
  std::vector<int> gpus;        // Positions in Job::gpus; the first leads.
  std::vector<int64_t> chunks;  // One for each of those.
  std::vector<Size> inputs;     // As GpuShare::inputs.
  std::optional<Size> image;

  int64_t total() const;
  bool operator==(const Placement&) const = default;
};

// A GPU's part, with whatever cannot affect its memory left out, so that equal parts compare equal.
GpuShare gpu_share(const Job& job, const Placement& shape, int position, int64_t chunk, int64_t total);
inline GpuShare gpu_share(const Job& job, const Placement& setting, int position) {
  return gpu_share(job, setting, position, setting.chunks[position], setting.total());
}

struct Budget {
  // A setting fits when it passes at this many evenly spaced budgets: one replay at the low end can pass by
  // luck.
  static constexpr int kSteps = 5;

  Bytes bytes = 0;  // Free memory, or the allocator's limit where that binds.
  Bytes margin_bytes = 0;
  Bytes context_bytes = 0;
  Bytes outside_bytes = 0;  // Free, but beyond the allocator's limit.
  bool includes_context = true;

  // What the allocator may take, from step 0 with the whole margin held back to the last step with none.
  Bytes capacity(int step) const {
    return bytes - (includes_context ? context_bytes : 0) - margin_bytes * (kSteps - 1 - step) / (kSteps - 1);
  }
};

Budget budget_for(const Job& job, const Gpu& gpu, const GpuShare& share);

// How the trainer divides a total when nothing else says. Trailing GPUs may get nothing, and are left off.
std::vector<int64_t> default_split(const Job& job, int64_t total, int gpus);

// Builds schedules, and remembers the last few.
class Schedules {
 public:
  explicit Schedules(const Workload& workload) : workload_(workload) {}

  std::shared_ptr<const Schedule> get(const Card& card, const GpuShare& share);
  std::optional<Bytes> floor_bytes(const GpuShare& share);  // As tensor_floor.

 private:
  using Key = std::pair<std::array<int, 3>, GpuShare>;

  const Workload& workload_;
  std::vector<std::pair<Key, std::shared_ptr<const Schedule>>> recent_;
  std::map<GpuShare, std::optional<Bytes>> floors_;
};

}  // namespace plan
