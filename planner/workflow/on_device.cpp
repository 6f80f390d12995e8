#include "workflow/on_device.hpp"

#include <set>

#include "answer/findings/machine.hpp"
#include "solve/solver.hpp"

namespace plan {
namespace {

// Kernels are loaded at first use, outside any allocation of ours.
constexpr Bytes kRoomForKernels = 64 * kMiB;

// Runs each distinct layer of the schedule that has not run yet. True if there was any.
bool measure_schedule(const Schedule& schedule, Workspaces& workspaces, bool timed, Bytes spare_bytes,
                      const std::function<void(double)>& progress) {
  const Trace& trace = schedule.trace;
  bool learnt = false;
  int measured = 0;
  for (const Event& event : trace.events) {
    // Operations are numbered in the order they first appear.
    if (event.kind != Event::Kind::call || trace.calls[event.subject].operation != measured) continue;
    try {
      if (!workspaces.measure(trace.operations[measured++], timed, spare_bytes)) continue;
    } catch (DeviceFault& fault) {
      fault.layer = schedule.layer_name(event.layer);
      throw;
    }
    learnt = true;
    progress(measured / static_cast<double>(trace.operations.size()));
  }
  return learnt;
}

// A placement that no search has found to fit is measured gently, and so is anything in the host's
// memory: no layer takes over half of what is free.
bool measure_layers(const Job& job, Solver& solver, Machine& machine, const Progress& progress) {
  if (job.workload.framework.behaviours.cudnn_api != CudnnApi::engines) return false;
  const Placement& placement = solver.placement();
  bool learnt = false;
  std::set<std::pair<std::string, GpuShare>> done;
  for (int position = 0; position < std::ssize(placement.gpus); ++position) {
    const Gpu& gpu = job.gpus[placement.gpus[position]];
    const GpuShare share = gpu_share(job, placement, position);
    if (!done.insert({gpu.card.name, share}).second) continue;
    const auto schedule = solver.schedules().get(gpu.card, share);
    if (!schedule->trace.broken_limits.empty()) continue;
    const std::string doing = strf("measuring layers on the {}", gpu.card.name);
    const bool is_gentle = !solver.has_found() || gpu.card.platform == Platform::shared_memory;
    learnt |= measure_schedule(*schedule, machine.of(gpu.card), job.workload.options.autotune,
                               is_gentle ? gpu.free_bytes / 2 : kRoomForKernels,
                               [&](double part) { progress(doing, part); });
  }
  return learnt;
}

// True if any has grown.
bool take_measured_overheads(std::vector<Gpu>& gpus, Machine& machine) {
  bool grown = false;
  for (Gpu& gpu : gpus) {
    const Bytes overhead_bytes = machine.of(gpu.card).settle_overhead();
    grown = grown || overhead_bytes > gpu.measured_overhead_bytes;
    gpu.measured_overhead_bytes = std::max(gpu.measured_overhead_bytes, overhead_bytes);
  }
  return grown;
}

// The largest of the budgets that the plan passes at which leaves room for kernels, as far as the margin can.
RehearsalRoom room_for_rehearsal(const Job& job, const Budget& budget) {
  const Bytes whole_bytes = budget.capacity(Budget::kSteps - 1) + budget.outside_bytes;
  int step = Budget::kSteps - 1;
  while (step > 0 && whole_bytes - budget.capacity(step) < kRoomForKernels) --step;
  return {.capacity_bytes = budget.capacity(step),
          .outside_bytes = budget.outside_bytes,
          .limit_bytes = job.allowance.allocator_limit_bytes.value_or(limits::kTensorBytes),
          .when_full = budget.when_full};
}

// One for each of the placement's GPUs, up to the first that fails; GPUs that are alike share one.
std::vector<Rehearsal> rehearse_all(const Job& job, Solver& solver, Machine& machine,
                                    const Progress& progress) {
  const Placement& placement = solver.placement();
  std::vector<Rehearsal> rehearsals;
  std::map<std::tuple<std::string, Bytes, GpuShare>, Rehearsal> done;
  for (int position = 0; position < std::ssize(placement.gpus); ++position) {
    const Gpu& gpu = job.gpus[placement.gpus[position]];
    const GpuShare share = gpu_share(job, placement, position);
    const auto [entry, is_new] = done.try_emplace({gpu.card.name, gpu.free_bytes, share});
    if (is_new) {
      const std::string doing = strf("rehearsing a batch of {} on GPU {}", share.chunk, gpu.entry);
      entry->second = rehearse(gpu.ordinal.value(), *solver.schedules().get(gpu.card, share), job.workload,
                               machine.of(gpu.card, job.workload.framework.behaviours.cudnn_api),
                               room_for_rehearsal(job, budget_for(job, gpu, share)),
                               [&](double part) { progress(doing, part); });
      progress(doing, 1);
    }
    rehearsals.push_back(entry->second);
    if (!entry->second.passed) break;
  }
  return rehearsals;
}

// A failed rehearsal shows how much the card really gives. Where that does not rule the placement out, the
// budget is cut until it does, so that nothing which has failed is rehearsed again.
void step_down(Job& job, const Goal& goal, const Placement& placement, int position,
               const Rehearsal& failed) {
  constexpr double kBlindStep = 0.95;
  Gpu& gpu = job.gpus[placement.gpus[position]];
  const Bytes context_bytes = budget_for(job, gpu, gpu_share(job, placement, position)).context_bytes;
  gpu.free_bytes = std::min(gpu.free_bytes, failed.obtainable_bytes + context_bytes);
  const auto is_still_the_answer = [&] {
    Solver solver(job, goal);
    return solver.has_found() && solver.placement() == placement;
  };
  while (is_still_the_answer()) gpu.free_bytes = scaled_by(gpu.free_bytes, kBlindStep);
}

}  // namespace

SolvedOnDevice solve_on_device(Job job, const Goal& goal, const Extras& extras, bool rehearses,
                               Machine& machine, const Progress& progress) {
  constexpr int kMostMeasurings = 6;  // Between two rehearsals.
  constexpr size_t kMostRehearsals = 12;
  Findings notes;
  for (int measurings = 0; notes.size() < kMostRehearsals;) {
    Solver solver(job, goal);
    if (measurings++ < kMostMeasurings) {
      const bool learnt_layers = measure_layers(job, solver, machine, progress);
      if (take_measured_overheads(job.gpus, machine) || learnt_layers) continue;
    }
    const std::vector<Rehearsal> rehearsals = rehearses && solver.has_found()
                                                  ? rehearse_all(job, solver, machine, progress)
                                                  : std::vector<Rehearsal>();
    if (rehearsals.empty() || rehearsals.back().passed) {
      Evidence evidence = solver.evidence(extras);
      append(evidence.findings, notes);
      return {.job = job, .evidence = evidence, .rehearsals = rehearsals};
    }
    const Placement failed = solver.placement();
    const int position = static_cast<int>(rehearsals.size()) - 1;
    step_down(job, goal, failed, position, rehearsals.back());
    const Gpu& gpu = job.gpus[failed.gpus[position]];
    notes.emplace_back(SteppedDown{.chunk = failed.chunks[position],
                                   .lacked_room_for_kernel = rehearsals.back().lacked_room_for_kernel,
                                   .gpu_entry = gpu.entry,
                                   .layer = rehearsals.back().layer,
                                   .budget_bytes = gpu.free_bytes});
    measurings = 0;
  }
  throw MachineError(
      strf("{} rehearsals in a row ran out of memory; is another process taking the GPU's memory?",
           kMostRehearsals));
}

}  // namespace plan
