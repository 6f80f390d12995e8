#include "workflow/resolve/planning_context.hpp"

#include "solve/calibration.hpp"
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/solver.hpp"
#include "workflow/finish/config_update.hpp"
#include "workflow/finish/writing.hpp"
#include "workflow/resolve/allocator_settings.hpp"
#include "workflow/resolve/framework_choice.hpp"

namespace plan {
namespace {

// Searches are remembered for one model, and for one build of plan.
std::string search_identity(const Model& model) {
  std::string identity = strf("searches {} {}", file_identity("/proc/self/exe"), model.description->digest);
  for (const auto& [name, value] : model.parameters) identity += strf(" {}={}", name, parameter_text(value));
  const Testing& testing = model.trainer.testing;
  identity += strf(" {} {}", format_size(testing.image.value_or(Size())), testing.passes);
  if (testing.resize)
    identity += strf(" {} {}", format_size(testing.resize->size), testing.resize->keeps_ratio);
  return identity;
}

Findings missing_base_findings(const ModelAndConfig& loaded) {
  Findings findings;
  for (const std::string& base : loaded.config ? loaded.config->config.missing_bases() : Strings()) {
    findings.push_back({FindingCode::missing_base,
                        strf("cannot read the base file {}, so its settings are taken to be the usual ones",
                             in_quotes(base))});
  }
  return findings;
}

}  // namespace

PlanningContext::PlanningContext(const PlanQuestion& asked, const Presenters& shown)
    : question(asked),
      presenters(shown),
      files(files_named_by(asked)),
      python(asked.python),
      loaded(load_model_and_config(
          asked, {python, files, shown, !asked.no_cache, asked.allows_network, guard_of_import})),
      machine(asked.cudnn, python, !asked.no_cache),
      outline_(outline_goal(asked, loaded)),
      doubts_(doubts_about(asked, loaded, outline_.mode)),
      earlier_searches_(search_identity(loaded.model), !asked.no_cache) {
  if (loaded.config && question.command == PlanCommand::solve)
    require_same_syntax(loaded.config->config.document(), question.writes.output);
  // A mistake in the description itself shows at its own size; only after that can a size be to blame.
  const Training& training = loaded.model.trainer.training;
  shared_graph(
      loaded.model,
      {.batch = training.least_chunk, .input = training.input, .testing = outline_.mode == Mode::infer});
}

PreparedJob PlanningContext::prepare(std::vector<Gpu> gpus, std::vector<Gpu> compared_with) {
  if (outline_.mode == Mode::infer && question.sizes.chunks.empty() && !gpus.empty()) gpus.resize(1);
  const RunOptions wanted = loaded.options(outline_.mode);
  compared_with.insert(compared_with.begin(), gpus.begin(), gpus.end());
  const auto [framework, reason] =
      choose_framework(question, loaded.model.trainer, wanted, compared_with, python);
  const BudgetQuestion& budget = question.budget;
  Job job{.workload = {.model = loaded.model,
                       .framework = framework,
                       .mode = outline_.mode,
                       .options = as_run_by(framework, wanted)},
          .gpus = std::move(gpus),
          .margin = budget.margin,
          .overhead = budget.context_bytes ? std::optional(Overhead{.fixed_bytes = *budget.context_bytes})
                                           : std::nullopt,
          .allocator_limit_bytes = budget.allocator_limit_bytes,
          .engine_sources = &machine,
          .earlier_searches = &earlier_searches_};
  Findings notes = framework_findings(framework, wanted, job.gpus);
  const RunOption& allocator = run_option("allocator");
  append(notes, apply_allocator_settings(
                    job.workload, loaded.from_flags.has(allocator) || loaded.from_config.has(allocator)));
  append(notes, missing_base_findings(loaded));
  append(notes, doubts_);
  if (question.allows_network && !guard_of_import) {
    notes.push_back(
        {FindingCode::unused_flag,
         "--allow-network was not used: this plan imports nothing, so it runs none of your code"});
  }
  const Goal goal = choose_goal(question, loaded, outline_, job);
  job.workload.options.checkpoint.names = named_blocks(job.workload);
  return {.job = job, .goal = goal, .framework_reason = reason, .notes = notes};
}

void PlanningContext::calibrate_to_observations(PreparedJob& prepared) const {
  if (question.budget.observations.empty()) return;
  if (outline_.runs_test_scales)
    throw InputError("--observed is for one input size; give it with --input rather than as test scales");
  const Calibration calibration = calibrate(prepared.job, planned_input(prepared.job.workload, prepared.goal),
                                            question.budget.observations);
  prepared.job.overhead = calibration.overhead;
  prepared.notes.push_back(calibration.finding);
}

Findings PlanningContext::cudnn_findings(const Job& job, const Answer& answer) {
  Findings findings;
  Strings said;
  const auto is_news = [&](const std::string& reason) {
    if (reason.empty() || has_item(said, reason)) return false;
    said.push_back(reason);
    return true;
  };
  for (const GpuAnswer& gpu : answer.gpus) {
    const Workspaces& workspaces = machine.of(gpu.gpu.card, job.workload.framework.behaviours.cudnn_api);
    if (gpu.workspace_source() == Source::estimated && is_news(workspaces.why_estimated())) {
      findings.push_back(
          {FindingCode::no_cudnn, strf("workspace is estimated by formula: {}. {}", said.back(),
                                       how_to_get_cudnn(gpu.gpu.card, gpu.cudnn_version))});
    }
    if (is_news(workspaces.why_passed_over())) {
      findings.push_back({FindingCode::other_cudnn,
                          strf("the figures are those of cuDNN {}, since the one that comes first failed: {}",
                               workspaces.cudnn_version(), said.back())});
    }
  }
  return findings;
}

}  // namespace plan
