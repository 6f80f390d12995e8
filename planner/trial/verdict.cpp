#include "trial/verdict.hpp"

#include "base/secrets.hpp"
#include "schedule/framework.hpp"
#include "trial/command.hpp"
#include "trial/risks.hpp"

namespace plan {
namespace {

// The run ended where it ran out, so more may be missing later on.
Bytes missing_bytes_of(const UsedGpu& gpu) {
  const Bytes wanted_bytes = gpu.use.last_reserved_bytes + gpu.use.last_refused_bytes;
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

Obstacle obstacle_of(const Attempt& attempt, bool runs_without_margin) {
  if (attempt.fits()) return Obstacle::none;
  if (attempt.lead.ending == HookEnding::index_limit) return Obstacle::rule;
  if (runs_without_margin) return Obstacle::margin;
  return attempt.short_gpu()->use.last_phase == Phase::validation && attempt.lead.is_short_of_room()
             ? Obstacle::validation
             : Obstacle::memory;
}

Finding fault_of(const Attempt& attempt, Obstacle obstacle) {
  const UsedGpu& gpu = *attempt.short_gpu();
  const std::string run = describe(attempt.setting);
  const std::string card = attempt.gpus.size() > 1 ? strf("GPU {} ({})", gpu.gpu.entry, gpu.gpu.card.name)
                                                   : "the " + gpu.gpu.card.name;
  const std::string margin = format_bytes(gpu.budget.margin_bytes);
  if (obstacle == Obstacle::rule) {
    return {
        FindingCode::index_limit,
        strf("with {}, a tensor is too large for a kernel to index, however much memory there is ({}). Use a "
             "smaller batch or input",
             run, in_quotes(attempt.lead.message))};
  }
  if (obstacle == Obstacle::margin) {
    return {
        FindingCode::out_of_memory,
        strf("{} runs on {} with all its memory, but not with the margin of {} held back. To be safe, use a "
             "smaller batch or input; or accept the risk with --margin 0",
             run, card, margin)};
  }
  if (!attempt.lead.is_short_of_room() && gpu.budget.when_full != WhenFull::recovers) {
    return {
        FindingCode::out_of_memory,
        strf("{} ran on {}, but only by recovering from a full card, which PyTorch cannot do on this kind of "
             "machine. Use a smaller batch or input",
             run, card)};
  }
  if (!attempt.lead.is_short_of_room()) {
    return {
        FindingCode::out_of_memory,
        strf("{} ran on {}, but only by luck: with slightly more or less free memory, the allocator's blocks "
             "fall so that it runs out. Use a smaller batch or input",
             run, card)};
  }
  const std::string& layer = attempt.lead.last_layer;
  return {
      FindingCode::out_of_memory,
      strf("{} runs out of memory on {} in {}{}. At least {} is missing, counting the margin of {}, and the "
           "figures here go only as far as that point. {}",
           run, card, phase_in_words(gpu.use.last_phase), layer.empty() ? "" : ", at " + in_quotes(layer),
           format_bytes(missing_bytes_of(gpu)), margin,
           obstacle == Obstacle::validation ? "Validate on fewer or smaller images, under torch.no_grad()"
                                            : "Use a smaller batch or input, or a larger card")};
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
          .margin = job.margin};
}

}  // namespace

Placement placement_of(const Attempt& attempt) {
  const int64_t gpus = std::ssize(attempt.gpus);
  const int64_t seen = attempt.images_in_step();
  const int64_t asked = attempt.setting.batch.value_or(seen);
  int64_t left = seen == asked || seen == asked * gpus ? seen : asked * attempt.lead.processes;
  Placement placement{.gpus = first_gpus(gpus),
                      .inputs = {attempt.setting.input.value_or(attempt.lead.input())}};
  for (const int64_t piece = ceil_div(left, gpus); std::ssize(placement.chunks) < gpus;
       left -= placement.chunks.back())
    placement.chunks.push_back(std::min(piece, left));
  return placement;
}

void require_enough_data(const Attempt& attempt) {
  const HookReport& lead = attempt.lead;
  if (lead.images_in_epoch != lead.images || attempt.images_in_step() >= attempt.setting.batch.value_or(0))
    return;
  throw InputError(
      strf("the command's data has only {} images, so it cannot show what {} takes. Give it more data",
           attempt.images_in_step(), describe(attempt.setting)));
}

TrialAnswer verdict_of(const TrialJob& job, const Goal& goal, const Attempt& attempt,
                       bool runs_without_margin) {
  if (attempt.fits()) require_enough_data(attempt);
  const CardUse& first = attempt.gpus[0].use;
  const Placement placement = placement_of(attempt);
  Answer answer{.goal = goal,
                .assumed = assumptions_of(job, attempt, placement),
                .obstacle = obstacle_of(attempt, runs_without_margin),
                .placement = placement,
                .first_gpu = {attempt.lead.parameter_count, first.layers, first.timeline}};
  for (size_t i = 0; i < attempt.gpus.size(); ++i)
    answer.gpus.push_back(gpu_answer(attempt, attempt.gpus[i], placement.chunks[i]));
  for (LayerMemory& layer : answer.first_gpu.layers) {
    if (layer.cudnn.workspace_bytes != LayerWorkspace().workspace_bytes)
      layer.cudnn.source = answer.gpus[0].memory.workspace_source;
  }
  answer.findings = attempt.fits() ? risks_of(job, attempt) : Findings{fault_of(attempt, answer.obstacle)};
  return {.answer = answer,
          .facts = {.is_on_visible_cards = job.is_visible(),
                    .is_simulated = attempt.lead.is_simulated,
                    .setting = attempt.setting,
                    .command = without_secrets(filled_in(job.command, attempt.setting, job.config_path)),
                    .steps = attempt.lead.steps,
                    .peaks = first.peaks,
                    .last_step_allocated_bytes = first.last_step_allocated_bytes,
                    .seen_options = attempt.lead.options,
                    .input_shapes = attempt.lead.input_shapes}};
}

}  // namespace plan
