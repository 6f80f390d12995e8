#include "workflow/finish/described_config.hpp"

#include "answer/judge.hpp"
#include "solve/solver.hpp"
#include "workflow/finish/config_scales.hpp"
#include "workflow/finish/flags_left.hpp"
#include "workflow/resolve/gpu_choice.hpp"

namespace plan {
namespace {

// The cards, the framework, the margin and the way to read the file stay. They are not part of the job.
PlanQuestion check_without_job_flags(const PlanQuestion& asked) {
  PlanQuestion check = asked;
  check.command = PlanCommand::check;
  check.network.parameters.clear();
  check.sizes = {};
  check.run = {};
  return check;
}

ModelAndConfig read_again(const PlanQuestion& check, const ModelAndConfig& loaded, const Document& written) {
  ChosenNetwork chosen =
      network_with_config(loaded.model.description, {}, Config(written), check.network.bindings);
  chosen.is_known = loaded.is_known;
  chosen.is_built_from_config = loaded.is_built_from_config;
  return lay_question_over(std::move(chosen), check);
}

// The faults and doubts that `plan check` would find.
Findings left_after_writing(PlanningContext& context, const Job& planned, std::vector<Gpu> gpus,
                            const Document& written) {
  const PlanQuestion check = check_without_job_flags(context.question);
  const ModelAndConfig loaded = read_again(check, context.loaded, written);
  // The cards may have given less than they seemed to have.
  for (Gpu& gpu : gpus) {
    const auto learnt = std::ranges::find(planned.gpus, gpu.entry, &Gpu::entry);
    if (learnt != planned.gpus.end()) gpu = *learnt;
  }
  PreparedJob prepared = context.prepare_other(check, loaded, gpus);
  prepared.job.allowance = planned.allowance;
  Evidence evidence = Solver(prepared.job, prepared.goal).evidence({});
  append(evidence.findings, prepared.findings);
  append(evidence.findings, sharing_findings(check, loaded.config.value(), evidence));
  append(evidence.findings, check_config_scales(check, loaded, prepared.job).findings);
  Findings left;
  const Answer answer = judge(std::move(evidence), check.ignored);
  for (const Finding& finding : answer.ruling.findings) {
    if (finding.severity() <= Severity::doubt) left.emplace_back(LeftAfterWriting{finding}, finding.where());
  }
  return left;
}

ConfigUpdate corrected_config(const PlanQuestion& question, const ModelAndConfig& loaded,
                              const Answer& answer) {
  const BoundConfig& config = loaded.config.value();
  const Planned planned = planned_by(answer);
  if (planned.run.mode == Mode::infer && !planned.scales) {
    if (!question.writes.writes_config()) return {};
    throw InputError(
        "a config holds no batch or size for inference; add --solve scale to correct its test scales");
  }
  const auto overridden_in = [&](const BoundConfig& bound) {
    return overridden_settings(bound, loaded.model, question.network, question.run, planned.run);
  };

  ConfigUpdate update = correct_config(
      question, loaded.model.trainer, config, planned,
      {.input_is_given = question.sizes.input.has_value(), .overridden = overridden_in(config)});
  if (!update.document) return update;
  const BoundConfig corrected(Config(*update.document), config.rule, {});
  append(update.changes.findings, flags_left(question, loaded, corrected, overridden_in(corrected), planned));
  return update;
}

}  // namespace

ConfigUpdate update_described_config(PlanningContext& context, const Job& job, const std::vector<Gpu>& gpus,
                                     const Answer& answer) {
  const PlanQuestion& question = context.question;
  // That no key is sure to be the batch is the better thing to say than a doubt about each that may be.
  if (!answer.fits()) {
    if (context.loaded.config && answer.assumed.run.mode == Mode::train)
      require_place_for_batch(*context.loaded.config);
    return {};
  }
  ConfigUpdate update = context.loaded.config
                            ? corrected_config(question, context.loaded, answer)
                            : plan_file_update(question, context.loaded.model.trainer, answer);
  Findings& findings = update.changes.findings;
  const bool has_manual_edit = std::ranges::count(findings, manual_edit(false).code, &Finding::code) > 0;
  if (!update.document || !question.writes.writes_config() || has_manual_edit) return update;
  try {
    append(findings, left_after_writing(context, job, gpus, *update.document));
  } catch (const InputError& error) {
    findings.emplace_back(UncheckableAfterWriting{error.what()});
  }
  return update;
}

}  // namespace plan
