#include "solve/checker.hpp"

#include "answer/findings/rules.hpp"
#include "solve/gist.hpp"

namespace plan {
namespace {

// How one share behaves on one kind of GPU.
class Assessment {
 public:
  Assessment(const Job& job, Schedules& schedules, const Gpu& gpu, const GpuShare& share)
      : budget(budget_for(job, gpu, share)), schedule(schedules.get(gpu.card, share)), job_(job), gpu_(gpu) {
    constexpr int kWhole = Budget::kSteps - 1;
    on_whole = replay_at(budget.capacity(kWhole), {.detailed = true});
    Gist gist = gist_of(on_whole);
    const Remembered remembered(job);
    for (int step = kWhole;; --step) {
      failure = gist.failure;
      if (!failure) lean_peak = gist.peak;
      failing_capacity_bytes_ = budget.capacity(step);
      if (gist.fallback_layer != kNone) fallback_layer = gist.fallback_layer;
      if (gist.risk) risk = gist.risk;
      if (failure || step == 0 || budget.margin_bytes == 0) break;
      gist = remembered_gist(remembered, gpu, share, step - 1,
                             [&] { return replay_at(budget.capacity(step - 1)); });
    }
  }

  // On the whole budget; or, if it runs out there, on the least that would do. Also gives the bytes missing.
  std::pair<Replay, Bytes> passing_replay() const {
    if (!failure) return {on_whole, 0};
    const Bytes needed = capacity_that_passes();
    return {on_whole.failure ? replay_at(needed, {.detailed = true}) : on_whole, needed - budget.capacity(0)};
  }

  const Budget budget;
  const std::shared_ptr<const Schedule> schedule;
  Replay on_whole;
  std::optional<Replay::Failure> failure;  // At the largest budget that fails.
  std::optional<MemorySample> lean_peak;   // At the least budget before that.
  int fallback_layer = kNone;
  std::optional<Replay::SearchRisk> risk;

 private:
  Replay replay_at(Bytes capacity_bytes, const ReplayOptions& options = {}) const {
    PaperDevice device(capacity_bytes, budget.outside_bytes, budget.when_full);
    return replay(*schedule, job_.workload, job_.engines(gpu_), device, options);
  }

  // Above the one that failed, and within half a percent of one at which the run does not pass.
  Bytes capacity_that_passes() const {
    Bytes low = std::max({failing_capacity_bytes_, schedule->floor_bytes, Bytes{0}});
    Bytes step = std::max(low / 32, 2 * kMiB);
    while (replay_at(checked_add(low, step)).failure) {
      low += step;
      step = checked_mul(step, 2);
    }
    Bytes high = low + step;
    while (high - low > std::max(high / 200, 2 * kMiB)) {
      const Bytes middle = (low + high) / 2;
      (replay_at(middle).failure ? low : high) = middle;
    }
    return high;
  }

  const Job& job_;
  const Gpu& gpu_;
  Bytes failing_capacity_bytes_ = 0;
};

MemoryUse memory_use(const Assessment& assessment, const Replay& replayed, Bytes missing_bytes) {
  MemoryUse memory{.budget = assessment.budget,
                   .missing_bytes = missing_bytes,
                   .saved_bytes = assessment.schedule->saved_bytes,
                   .peak_tensor_bytes = assessment.schedule->peak_tensor_bytes,
                   .peak_allocated_bytes = replayed.peak_allocated_bytes,
                   .peak_reserved_bytes = replayed.peak_reserved_bytes,
                   .peak = replayed.peak,
                   .lean_peak = assessment.lean_peak.value_or(gist_of(replayed).peak),
                   .workspace_source = replayed.source};
  memory.set_likely_range();
  return memory;
}

FirstGpuDetail detail_of(const Schedule& schedule, const Replay& replayed) {
  FirstGpuDetail detail{.parameter_count = schedule.graphs[0]->parameter_count(),
                        .timeline = replayed.timeline};
  for (size_t index = schedule.reported_first; index < schedule.reported_last; ++index) {
    const Layer& layer = schedule.layers[index];
    const std::string& op = layer.node->op->signature.name;
    if (op == "weight" || op == "buffer") continue;
    detail.layers.push_back({.name = layer.node->name,
                             .op = op,
                             .activation_bytes = layer.activation_bytes,
                             .cudnn = replayed.layers[index]});
  }
  return detail;
}

// Validation is only to blame if the run gets through without it, at the budgets that the verdict is about.
Shortage shortage_of(const Job& job, const Gpu& gpu, const GpuShare& share, const Assessment& assessment,
                     const Replay::Failure& failure, Bytes missing_bytes) {
  Shortage shortage{.card = gpu.card.name,
                    .gpu_entry = job.gpus.size() > 1 ? gpu.entry : "",
                    .missing_bytes = missing_bytes,
                    .margin_bytes = assessment.budget.margin_bytes,
                    .only_in_margin = !assessment.on_whole.failure,
                    .phase = failure.phase,
                    .layer = assessment.schedule->layer_name(failure.layer),
                    .in_autotuning = failure.in_search};
  if (failure.phase != Phase::validation) return shortage;
  Job unvalidated = job;
  unvalidated.workload.options.validation = Validation::none;
  Schedules schedules(unvalidated.workload);
  shortage.only_in_validation = !Assessment(unvalidated, schedules, gpu, share).failure;
  return shortage;
}

Finding limit_fault(const Schedule& schedule, const BrokenLimit& limit, const Location& where) {
  const std::string layer = schedule.layer_name(limit.layer);
  if (limit.kind == BrokenLimit::Kind::too_many_elements) return {TooManyElements{layer}, where};
  return {OneValuePerChannel{layer}, where};
}

HungryAutotuning search_risk(const Framework& framework, const Assessment& assessment,
                             const Replay::SearchRisk& risk) {
  const bool lacks_room = risk.buffer_bytes + risk.candidate_bytes > risk.free_bytes;
  const Bytes room_bytes = std::max<Bytes>(risk.free_bytes - risk.buffer_bytes, 0);
  return {.layer = assessment.schedule->layer_name(risk.layer),
          .workspace_bytes = risk.candidate_bytes,
          .room_bytes = lacks_room ? std::optional(room_bytes) : std::nullopt,
          .is_guarded = !framework.behaviours.autotunes_outside_pool,
          .tensors_fit = !assessment.failure,
          .framework = framework.name()};
}

// Each code once, however many GPUs show it.
void add_findings(const Framework& framework, const Assessment& assessment, const Location& where,
                  Findings& findings) {
  const auto has_code = [&](const std::string& code) {
    return std::ranges::count(findings, code, &Finding::code) > 0;
  };
  const auto add = [&](Finding finding) {
    if (!has_code(finding.code())) findings.push_back(std::move(finding));
  };
  for (const BrokenLimit& limit : assessment.schedule->trace.broken_limits)
    add(limit_fault(*assessment.schedule, limit, where));
  // A search that the framework guards adds nothing to the news that the run does not fit.
  if (assessment.risk && (!assessment.failure || framework.behaviours.autotunes_outside_pool))
    add(search_risk(framework, assessment, *assessment.risk));
}

}  // namespace

MemoryCheck check_memory(const Job& job, Schedules& schedules, const Placement& placement,
                         const Location& where) {
  MemoryCheck check;
  std::map<std::tuple<std::string, Bytes, GpuShare>, MemoryUse> assessed;
  const int64_t total = placement.total();
  for (int position = 0; position < std::ssize(placement.gpus); ++position) {
    const Gpu& gpu = job.gpus[placement.gpus[position]];
    const GpuShare share = gpu_share(job, placement, position, placement.chunks[position], total);
    const auto [entry, is_new] = assessed.try_emplace({gpu.card.name, gpu.free_bytes, share});
    if (is_new) {
      const Assessment assessment(job, schedules, gpu, share);
      const auto [replayed, missing_bytes] = assessment.passing_replay();
      entry->second = memory_use(assessment, replayed, missing_bytes);
      if (position == 0) check.first_gpu = detail_of(*assessment.schedule, replayed);
      if (assessment.failure)
        check.shortages[position] =
            shortage_of(job, gpu, share, assessment, *assessment.failure, missing_bytes);
      if (assessment.fallback_layer != kNone && !check.layer_falling_back)
        check.layer_falling_back = assessment.schedule->layer_name(assessment.fallback_layer);
      add_findings(job.workload.framework, assessment, where, check.findings);
    }
    check.gpus.push_back({.gpu = gpu,
                          .chunk = share.chunk,
                          .memory = entry->second,
                          .cudnn_version = job.engines(gpu).cudnn_version()});
  }
  return check;
}

}  // namespace plan
