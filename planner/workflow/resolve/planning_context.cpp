#include "workflow/resolve/planning_context.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "solve/calibration.hpp"
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/solver.hpp"
#include "workflow/resolve/allocator_settings.hpp"
#include "workflow/resolve/framework_choice.hpp"
#include "workflow/resolve/gpu_choice.hpp"
#include "workflow/resolve/named_files.hpp"

namespace plan {
namespace {

// Searches are remembered for one model, and for one build of plan.
std::string search_identity(const Model& model) {
  std::string identity = strf("searches {} {}", file_identity("/proc/self/exe"), model.description->digest);
  const Testing& testing = model.trainer.testing;
  identity += strf(" {} {}", format_size(testing.image.value_or(Size())), testing.passes);
  identity += strf(" {} {} {}", testing.validation_batch, testing.validation_multiple,
                   model.trainer.training.nominal_batch);
  if (testing.resize)
    identity += strf(" {} {}", format_size(testing.resize->size), testing.resize->keeps_ratio);
  return identity;
}

}  // namespace

PlanningContext::PlanningContext(const PlanQuestion& asked, const Presenters& shown)
    : question(asked),
      presenters(shown),
      files(files_named_by(asked)),
      python(asked.python),
      loaded(lay_question_over(choose_network(asked, {python, files, shown, !asked.no_cache,
                                                      asked.allows_network, guard_of_import}),
                               asked)),
      machine(asked.cudnn, python, !asked.no_cache),
      outline_(outline_goal(asked, loaded)) {
  if (loaded.config && question.command == PlanCommand::solve)
    require_same_syntax(loaded.config->config.document(), question.writes.output);
  // A mistake in the description itself shows at its own size; only after that can a size be to blame.
  const Training& training = loaded.model.trainer.training;
  shared_graph(
      loaded.model,
      {.batch = training.least_chunk, .input = training.input, .testing = outline_.mode == Mode::infer});
}

PreparedJob PlanningContext::prepare(const std::vector<Gpu>& gpus, const std::vector<Gpu>& compared_with) {
  PreparedJob prepared = prepare_other(question, loaded, gpus, compared_with);
  if (question.allows_network && !guard_of_import)
    prepared.findings.emplace_back(UnusedFlag{"--allow-network", UnusedFlag::Reason::nothing_imported});
  return prepared;
}

PreparedJob PlanningContext::prepare_other(const PlanQuestion& other, const ModelAndConfig& its,
                                           std::vector<Gpu> gpus, std::vector<Gpu> compared_with) {
  const GoalOutline outline = outline_goal(other, its);
  Findings findings = reading_findings(other, its, outline.mode);
  if (its.config && outline.mode == Mode::train) append(findings, keep_to_one_gpu(*its.config, gpus));
  // A solve corrects the number that the scheduler is asked for.
  if (its.config && other.command != PlanCommand::solve)
    append(findings, keep_to_granted_gpus(*its.config, gpus));
  if (outline.mode == Mode::infer && other.sizes.chunks.empty() && !gpus.empty()) gpus.resize(1);
  const RunOptions wanted = its.options(outline.mode);
  compared_with.insert(compared_with.begin(), gpus.begin(), gpus.end());
  const FrameworkChoice choice = choose_framework(other, its.model.trainer, wanted, compared_with, python);
  const std::string identity = search_identity(its.model);
  Job job{
      .workload = {.model = its.model,
                   .framework = choice.framework,
                   .mode = outline.mode,
                   .options = as_run_by(choice.framework, wanted)},
      .gpus = std::move(gpus),
      .allowance = other.budget.allowance,
      .engine_sources = &machine,
      .earlier_searches = &earlier_searches_.try_emplace(identity, identity, !other.no_cache).first->second};
  append(findings, framework_findings(choice, wanted, job.gpus, python));
  const RunOption& allocator = run_option("allocator");
  append(findings, apply_allocator_settings(job.workload,
                                            its.from_flags.has(allocator) || its.from_config.has(allocator)));
  const Goal goal = choose_goal(other, its, outline, job);
  job.workload.options.checkpoint.names = named_blocks(job.workload);
  return {.job = job, .goal = goal, .framework_reason = choice.reason, .findings = findings};
}

void PlanningContext::calibrate_to_observations(PreparedJob& prepared) const {
  if (question.budget.observations.empty()) return;
  if (outline_.runs_test_scales)
    throw InputError("--observed is for one input size; give it with --input rather than as test scales");
  const Calibrated calibration = calibrate(prepared.job, planned_input(prepared.job.workload, prepared.goal),
                                           question.budget.observations);
  prepared.job.allowance.overhead = calibration.overhead;
  prepared.findings.emplace_back(calibration);
}

Findings PlanningContext::cudnn_findings(const Job& job, const std::vector<GpuAnswer>& gpus) {
  Findings findings;
  Strings said;
  const auto is_news = [&](const std::string& reason) {
    if (reason.empty() || has_item(said, reason)) return false;
    said.push_back(reason);
    return true;
  };
  for (const GpuAnswer& gpu : gpus) {
    const Workspaces& workspaces = machine.of(gpu.gpu.card, job.workload.framework.behaviours.cudnn_api);
    if (gpu.workspace_source() == Source::estimated && is_news(workspaces.why_estimated()))
      findings.emplace_back(NoCudnn{said.back(), gpu.gpu.card, gpu.cudnn_version});
    if (is_news(workspaces.why_passed_over()))
      findings.emplace_back(CudnnPassedOver{workspaces.cudnn_version(), said.back()});
  }
  return findings;
}

}  // namespace plan
