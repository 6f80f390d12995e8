#include "trial/evidence.hpp"

#include "answer/findings/trial.hpp"
#include "base/secrets.hpp"
#include "schedule/framework.hpp"
#include "trial/command.hpp"
#include "trial/step_times.hpp"

namespace plan {
namespace {

// A run that got through may also have been refused a workspace.
bool was_stopped_by_refusal(const UsedGpu& gpu) {
  return gpu.needed_capacity_bytes == 0 && gpu.use.last_refused_bytes > 0;
}

// Where the run ended when it ran out, more may be missing later on.
Bytes missing_bytes_of(const UsedGpu& gpu) {
  const Bytes wanted_bytes = was_stopped_by_refusal(gpu)
                                 ? gpu.use.last_reserved_bytes + gpu.use.last_refused_bytes
                                 : gpu.needed_capacity_bytes;
  return std::max<Bytes>(wanted_bytes - gpu.budget.capacity(0), kMiB);
}

GpuAnswer gpu_answer(const Attempt& attempt, const UsedGpu& used, int64_t chunk) {
  const bool is_measured = !attempt.lead.is_simulated;
  MemoryUse memory = used.use.memory;
  memory.budget = used.budget;
  memory.lean_peak = memory.peak;  // A trial runs with the margin held back.
  memory.lean_peak.reserved = memory.peak_reserved_bytes;
  memory.missing_bytes = used.is_short || &used == attempt.short_gpu() ? missing_bytes_of(used) : 0;
  memory.workspace_source = is_measured ? Source::measured : Source::queried;
  memory.likely_least_bytes = memory.likely_most_bytes = memory.expected_bytes();
  if (!is_measured) memory.set_likely_range();
  return {.gpu = used.gpu,
          .chunk = chunk,
          .memory = memory,
          .cudnn_version =
              attempt.lead.cudnn_version > 0 ? format_cudnn_version(attempt.lead.cudnn_version) : ""};
}

ShortInLaunch::Sign sign_of(const Attempt& attempt, const UsedGpu& gpu) {
  using Sign = ShortInLaunch::Sign;
  const bool ran_out_before = attempt.ran_out && attempt.ran_out->phase != gpu.use.memory.peak.phase;
  if (!gpu.piles.empty() && !ran_out_before) return Sign::whole_pass;
  if (attempt.ran_out) return Sign::ran_out;
  return gpu.budget.when_full == WhenFull::recovers ? Sign::other_budget : Sign::recovered;
}

bool shows_whole_need(const Attempt& attempt) { return attempt.has_run_through() && !attempt.lead.rise; }

Finding fault_of(const Attempt& attempt, bool runs_without_margin) {
  if (attempt.lead.ending == HookEnding::index_limit)
    return IndexLimitInLaunch{attempt.setting, attempt.lead.message};
  const UsedGpu& gpu = *attempt.short_gpu();
  const ShortInLaunch::Sign sign = sign_of(attempt, gpu);
  const bool knows_phase = sign == ShortInLaunch::Sign::ran_out || sign == ShortInLaunch::Sign::whole_pass;
  const Attempt::Failure failure = attempt.ran_out.value_or(Attempt::Failure{short_phase_of(gpu)});
  const Phase phase = failure.phase;
  return ShortInLaunch{.shortage = {.card = gpu.gpu.card.name,
                                    .gpu_entry = attempt.gpus.size() > 1 ? gpu.gpu.entry : "",
                                    .missing_bytes = missing_bytes_of(gpu),
                                    .margin_bytes = gpu.budget.margin_bytes,
                                    .only_in_margin = runs_without_margin,
                                    .only_in_validation = knows_phase && phase == Phase::validation,
                                    .phase = phase,
                                    .layer = failure.layer},
                       .setting = attempt.setting,
                       .sign = sign,
                       .shows_whole_need = shows_whole_need(attempt),
                       .is_simulated = attempt.lead.is_simulated};
}

Assumptions assumptions_of(const TrialJob& job, const Attempt& attempt, const Placement& placement) {
  const Framework framework = parse_framework("pytorch-" + attempt.lead.pytorch_version);
  RunSituation run{.mode = intended_mode(job, attempt.lead),
                   .behaviours = framework.behaviours,
                   .gpus = static_cast<int>(attempt.gpus.size()),
                   .batch = placement.total()};
  attempt.lead.options.apply_to(run.options);
  return {.model = shell_line(without_secrets(job.command)),
          .framework = framework.name(),
          .run = run,
          .margin = job.allowance.margin};
}

}  // namespace

Placement placement_of(const Attempt& attempt) {
  const int64_t gpus = std::ssize(attempt.gpus);
  const int64_t seen = attempt.images_in_step();
  const int64_t asked = attempt.setting.batch.value_or(seen);
  const int64_t total = seen == asked || seen == asked * gpus ? seen : asked * attempt.lead.processes;
  return {.gpus = first_gpus(gpus),
          .chunks = scattered(total, gpus),
          .inputs = {attempt.setting.input.value_or(attempt.lead.input)}};
}

Phase short_phase_of(const UsedGpu& gpu) {
  return was_stopped_by_refusal(gpu) ? gpu.use.last_phase : gpu.use.memory.peak.phase;
}

void require_enough_data(const Attempt& attempt) {
  const HookReport& lead = attempt.lead;
  if (lead.images_in_epoch != lead.images || attempt.images_in_step() >= attempt.setting.batch.value_or(0))
    return;
  throw InputError(
      strf("the command's data has only {} images, so it cannot show what {} takes. Give it more data",
           attempt.images_in_step(), describe(attempt.setting)));
}

TrialEvidence evidence_of(const TrialJob& job, const Goal& goal, const Attempt& attempt,
                          bool runs_without_margin) {
  if (attempt.fits()) require_enough_data(attempt);
  const CardUse& first = attempt.gpus[0].use;
  const Placement placement = placement_of(attempt);
  Evidence evidence{.goal = goal,
                    .assumed = assumptions_of(job, attempt, placement),

                    .placement = placement,
                    .first_gpu = {attempt.lead.parameter_count, first.layers, first.timeline}};
  for (size_t i = 0; i < attempt.gpus.size(); ++i)
    evidence.gpus.push_back(gpu_answer(attempt, attempt.gpus[i], placement.chunks[i]));
  const std::vector<StepTime> times = step_times_of(attempt);
  for (size_t i = 0; i < times.size(); ++i) evidence.gpus[i].time = times[i];
  for (LayerMemory& layer : evidence.first_gpu.layers) {
    if (layer.cudnn.workspace_bytes != LayerWorkspace().workspace_bytes)
      layer.cudnn.source = evidence.gpus[0].memory.workspace_source;
  }
  if (!attempt.fits()) evidence.findings.push_back(fault_of(attempt, runs_without_margin));
  append(evidence.findings, (attempt.fits() ? attempt.gpus.data() : attempt.short_gpu())->piles);
  int64_t cut_to_batches = 0;
  for (const SeenEpoch& epoch : attempt.lead.epochs) {
    if (epoch.was_cut_short()) cut_to_batches = std::max(cut_to_batches, epoch.batches);
  }
  return {.evidence = evidence,
          .facts = {.is_on_visible_cards = job.is_visible(),
                    .is_simulated = attempt.lead.is_simulated,
                    .setting = attempt.setting,
                    .command = without_secrets(filled_in(job, attempt.setting)),
                    .steps = attempt.lead.steps,
                    .cut_to_batches = cut_to_batches,
                    .peaks = first.peaks,
                    .last_step_allocated_bytes = first.last_step_allocated_bytes,
                    .shows_whole_need = shows_whole_need(attempt),
                    .is_compiled = attempt.lead.is_compiled,
                    .is_sharded = attempt.lead.is_sharded,
                    .seen_options = attempt.lead.options,
                    .sample_shape = attempt.lead.sample_shape,
                    .input_shapes = attempt.lead.input_shapes}};
}

}  // namespace plan
