#include "solve/job.hpp"

#include <numeric>

#include "schedule/replicas.hpp"

namespace plan {
namespace {

// NCCL's buffers grow with its channels. NVIDIA/nccl#964 reports 688 MB on A100s with NVLink, which the
// data-centre chips (capability X.0) have. Over PCIe it opens at most 4 channels rather than 24.
Bytes nccl_bytes(const Card& card) {
  constexpr Bytes kNvlinkBytes = 688 * kMiB;
  return card.capability % 10 == 0 && card.capability < 120 ? kNvlinkBytes : kNvlinkBytes * 4 / 24;
}

}  // namespace

Split Job::split() const {
  return workload.mode == Mode::infer || is_distributed(workload, 2) ? Split::even
                                                                     : workload.training().split;
}

int64_t Placement::total() const { return std::accumulate(chunks.begin(), chunks.end(), int64_t{0}); }

GpuShare gpu_share(const Job& job, const Placement& shape, int position, int64_t chunk, int64_t total) {
  const int gpus = job.workload.mode == Mode::train ? static_cast<int>(shape.gpus.size()) : 1;
  const bool first = position == 0 || gpus == 1 || is_distributed(job.workload, gpus);
  const bool needs_total = first && gpus > 1 && first_gpu_holds_total(job.workload);
  return {chunk, needs_total ? total : chunk * gpus, gpus, first, shape.inputs, shape.image};
}

Budget budget_for(const Job& job, const Gpu& gpu, const GpuShare& share) {
  const Behaviours& behaviours = job.workload.framework.behaviours;
  Budget budget{gpu.free_bytes};
  if (job.overhead) {
    budget.context_bytes =
        checked_add(job.overhead->fixed_bytes, checked_mul(job.overhead->per_image_bytes, share.chunk));
  } else {
    // A measurement cannot see the framework's own kernels, so it only ever raises the estimate.
    budget.context_bytes = std::max(estimated_context_bytes(gpu.card, behaviours),
                                    gpu.measured_overhead_bytes + behaviours.eager_kernel_bytes);
    if (share.gpus > 1 && behaviours.replicas == Behaviours::Replicas::each_step)
      budget.context_bytes += nccl_bytes(gpu.card);
  }
  const Bytes room = gpu.free_bytes - budget.context_bytes;
  if (job.allocator_limit && *job.allocator_limit < room) {
    budget.bytes = *job.allocator_limit;
    budget.outside_bytes = room - budget.bytes;
    budget.includes_context = false;
  }
  budget.margin_bytes = job.margin.of(budget.bytes);
  return budget;
}

// PyTorch's scatter cuts pieces of the rounded-up size. The others give the remainder to the first GPUs.
std::vector<int64_t> default_split(const Job& job, int64_t total, int gpus) {
  std::vector<int64_t> chunks;
  const bool rounds_up = job.split() == Split::even && !is_distributed(job.workload, 2) &&
                         job.workload.framework.behaviours.replicas == Behaviours::Replicas::each_step;
  for (int64_t left = total; left > 0; left -= chunks.back()) {
    const int64_t remaining_gpus = gpus - std::ssize(chunks);
    const bool rounds_down = job.split() == Split::first_plus_even && chunks.empty() && total >= gpus;
    chunks.push_back(rounds_up     ? std::min(left, ceil_div(total, gpus))
                     : rounds_down ? total / gpus
                                   : ceil_div(left, remaining_gpus));
  }
  return chunks;
}

std::shared_ptr<const Schedule> Schedules::get(const Card& card, const GpuShare& share) {
  const Key key{{card.capability, card.multiprocessors, card.threads_per_multiprocessor}, share};
  for (const auto& [known, schedule] : recent_) {
    if (known == key) return schedule;
  }
  recent_.emplace_back(key,
                       std::make_shared<const Schedule>(build_schedule(workload_, card.hardware(), share)));
  constexpr size_t kMostKept = 8;
  if (recent_.size() > kMostKept) {
    recent_.erase(recent_.begin());
  }
  return recent_.back().second;
}

std::optional<Bytes> Schedules::floor_bytes(const GpuShare& share) {
  if (const auto known = floors_.find(share); known != floors_.end()) return known->second;
  return floors_.emplace(share, tensor_floor(workload_, share)).first->second;
}

}  // namespace plan
