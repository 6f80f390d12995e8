#include "solve/proving.hpp"

namespace plan {

bool Prover::measure(Job& job, Schedules& schedules, const Placement& setting, bool gently) {
  constexpr Bytes kRoomForKernels =
      64 * kMiB;  // They are loaded at first use, outside any allocation of ours.
  bool learnt = false;
  std::set<std::pair<std::string, GpuShare>> done;
  const bool runs_on_this_cudnn = job.workload.framework.behaviours.cudnn_api == CudnnApi::engines;
  for (int position = 0; position < std::ssize(setting.gpus) && runs_on_this_cudnn; ++position) {
    const Gpu& gpu = job.gpus[setting.gpus[position]];
    const GpuShare share = gpu_share(job, setting, position);
    if (!done.insert({gpu.card.name, share}).second) continue;
    const auto schedule = schedules.get(gpu.card, share);
    const Trace& trace = schedule->trace;
    if (!trace.broken_limits.empty()) continue;
    int measured = 0;
    for (const Event& event : trace.events) {
      // Operations are numbered in the order they first appear.
      if (event.kind != Event::Kind::call || trace.calls[event.subject].operation != measured) continue;
      try {
        if (machine_.of(gpu.card).measure(trace.operations[measured++], job.workload.autotunes(),
                                          gently ? gpu.free_bytes / 2 : kRoomForKernels)) {
          learnt = true;
          progress_(strf("measuring layers on the {}", gpu.card.name),
                    measured / static_cast<double>(trace.operations.size()));
        }
      } catch (DeviceFault& fault) {
        fault.layer = schedule->layer_name(event.layer);
        throw;
      }
    }
  }
  for (Gpu& gpu : job.gpus) {
    const Bytes overhead = machine_.of(gpu.card).recording().overhead_bytes;
    learnt = learnt || overhead > gpu.measured_overhead_bytes;
    gpu.measured_overhead_bytes = std::max(gpu.measured_overhead_bytes, overhead);
  }
  return learnt;
}

std::vector<Rehearsal> Prover::rehearse(const Job& job, Schedules& schedules, const Placement& setting) {
  std::vector<Rehearsal> rehearsals;
  std::map<std::tuple<std::string, Bytes, GpuShare>, Rehearsal> done;
  for (int position = 0; position < std::ssize(setting.gpus); ++position) {
    const Gpu& gpu = job.gpus[setting.gpus[position]];
    const GpuShare share = gpu_share(job, setting, position);
    const auto [entry, added] = done.try_emplace({gpu.card.name, gpu.free_bytes, share});
    if (added) {
      const std::string doing = strf("rehearsing a batch of {} on GPU {}", share.chunk, gpu.entry);
      entry->second = plan::rehearse(gpu.ordinal.value(), *schedules.get(gpu.card, share), job.workload,
                                     machine_.of(gpu.card, job.workload.framework.behaviours.cudnn_api),
                                     job.allocator_limit.value_or(limits::kTensorBytes),
                                     [&](double part) { progress_(doing, part); });
      progress_(doing, 1);
    }
    rehearsals.push_back(entry->second);
    if (!entry->second.passed) break;
  }
  return rehearsals;
}

}  // namespace plan
