#include "solve/job.hpp"

#include "schedule/replicas.hpp"

namespace plan {

Split Job::split() const {
  return workload.mode == Mode::infer || is_distributed(workload, 2) ? Split::even
                                                                     : workload.training().split;
}

bool Job::has_unlike_cards() const {
  return std::ranges::any_of(gpus, [&](const Gpu& gpu) { return gpu.card.name != gpus[0].card.name; });
}

int Job::roomiest_gpu() const {
  const auto has_less = [](const Gpu& a, const Gpu& b) { return a.free_bytes < b.free_bytes; };
  return static_cast<int>(std::max_element(gpus.begin(), gpus.end(), has_less) - gpus.begin());
}

Job Job::on_gpus(const std::vector<int>& positions) const {
  Job chosen = *this;
  chosen.gpus.clear();
  for (const int position : positions) chosen.gpus.push_back(gpus[position]);
  return chosen;
}

GpuShare gpu_share(const Job& job, const Placement& placement, int position, int64_t chunk, int64_t total) {
  const Workload& workload = job.workload;
  const int gpus = workload.mode == Mode::train ? static_cast<int>(placement.gpus.size()) : 1;
  const bool distributed = is_distributed(workload, gpus);
  const bool gathers = position == 0 && gpus > 1 && !distributed;
  // Only synchronised batch norm tells two GPUs from more.
  const int peers = distributed && workload.training().sync_norm ? gpus : std::min(gpus, 2);
  const int64_t gathered = first_gpu_holds_total(workload) ? total : chunk * gpus;
  return {.chunk = chunk,
          .total = gathers ? gathered : chunk * peers,
          .gpus = peers,
          .first = position == 0 || gpus == 1 || distributed,
          .inputs = placement.inputs,
          .image = placement.image};
}

Budget budget_for(const Job& job, const Gpu& gpu, const GpuShare& share) {
  const Behaviours& behaviours = job.workload.framework.behaviours;
  const bool uses_nccl = share.gpus > 1 && behaviours.replicas == Behaviours::Replicas::each_step;
  return budget_of(gpu, job.allowance,
                   {.behaviours = behaviours, .chunk = share.chunk, .uses_nccl = uses_nccl});
}

std::vector<int64_t> default_split(const Job& job, int64_t total, int gpus) {
  const bool scatters = job.split() == Split::even && !is_distributed(job.workload, 2) &&
                        job.workload.framework.behaviours.replicas == Behaviours::Replicas::each_step;
  std::vector<int64_t> chunks = scatters ? scattered(total, gpus) : levelled(total, gpus);
  if (job.split() == Split::first_plus_even && total >= gpus) {
    chunks = levelled(total - total / gpus, gpus - 1);
    chunks.insert(chunks.begin(), total / gpus);
  }
  std::erase(chunks, 0);
  return chunks;
}

Placement test_placement(const Job& job, Size image, const std::vector<double>& scales, int64_t batch) {
  Placement placement{.gpus = {0}, .chunks = {batch}, .image = image};
  for (const double scale : scales) placement.inputs.push_back(test_input(job.workload.model, image, scale));
  return placement;
}

}  // namespace plan
