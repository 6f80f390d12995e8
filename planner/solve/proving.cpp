#include "solve/proving.hpp"

namespace plan {

bool Prover::measure(Job& job, Schedules& schedules, const Setting& setting, bool gently) {
  constexpr Bytes kRoomForKernels =
      64 * kMiB;  // They are loaded at first use, outside any allocation of ours.
  bool learnt = false;
  std::set<std::pair<std::string, Share>> done;
  const bool runs_on_this_cudnn = job.recipe.framework.behaviours.search == Behaviours::Search::graph_api;
  for (int position = 0; position < std::ssize(setting.gpus) && runs_on_this_cudnn; ++position) {
    const Gpu& gpu = job.gpus[setting.gpus[position]];
    const Share share = share_of(job, setting, position);
    if (!done.insert({gpu.card.name, share}).second) continue;
    const auto schedule = schedules.get(gpu.card, share);
    const Trace& trace = schedule->trace;
    if (!trace.broken_limits.empty()) continue;
    int measured = 0;
    for (const Event& event : trace.events) {
      // Problems are numbered in the order they first appear.
      if (event.kind != Event::Kind::call || trace.calls[event.subject].problem != measured) continue;
      try {
        if (machine_.of(gpu.card).measure(trace.problems[measured++], job.recipe.autotunes(),
                                          gently ? gpu.free_bytes / 2 : kRoomForKernels)) {
          learnt = true;
          progress_(strf("measuring layers on the {}", gpu.card.name),
                    measured / static_cast<double>(trace.problems.size()));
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

std::vector<Rehearsal> Prover::rehearse(const Job& job, Schedules& schedules, const Setting& setting) {
  std::vector<Rehearsal> rehearsals;
  std::map<std::tuple<std::string, Bytes, Share>, Rehearsal> done;
  for (int position = 0; position < std::ssize(setting.gpus); ++position) {
    const Gpu& gpu = job.gpus[setting.gpus[position]];
    const Share share = share_of(job, setting, position);
    const auto [entry, added] = done.try_emplace({gpu.card.name, gpu.free_bytes, share});
    if (added) {
      const std::string doing = strf("rehearsing a batch of {} on GPU {}", share.chunk, gpu.entry);
      entry->second = plan::rehearse(gpu.ordinal.value(), *schedules.get(gpu.card, share), job.recipe,
                                     machine_.of(gpu.card, job.recipe.framework.behaviours.search),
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
