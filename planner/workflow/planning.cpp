#include "workflow/planning.hpp"

#include "solve/rules.hpp"
#include "solve/solver.hpp"
#include "workflow/config_scales.hpp"
#include "workflow/config_update.hpp"
#include "workflow/on_device.hpp"
#include "workflow/unused_flags.hpp"
#include "workflow/workbench.hpp"

namespace plan {
namespace {

constexpr auto kCommonCards = std::to_array({"1080ti", "t4", "3060", "3090", "4090", "a100-80gb"});

PlanOutcome outcome_of(Workbench& bench, const Task& task, const Answer& answer) {
  Findings findings = answer.findings;
  append(findings, task.notes);
  append(findings, bench.cudnn_findings(task.job, answer));
  return {.answer = answer,
          .framework_reason = task.framework_reason,
          .findings = findings,
          .fits = answer.fits()};
}

PlanOutcome predict(Workbench& bench, const Task& task, const Extras& extras) {
  return outcome_of(bench, task, Solver(task.job, task.goal).answer(extras));
}

// Leaves in the task what the cards have taught.
PlanOutcome try_on_device(Workbench& bench, Task& task, const Progress& progress) {
  const bool rehearses = bench.question.command == PlanCommand::solve;
  const SolvedOnDevice solved =
      solve_on_device(task.job, task.goal, choose_extras(bench.question), rehearses, bench.machine, progress);
  task.job = solved.job;
  append(task.notes, solved.notes);
  PlanOutcome outcome = outcome_of(bench, task, solved.answer);
  outcome.rehearsals = solved.rehearsals;
  return outcome;
}

std::string describe(const DeviceFault& fault) {
  if (fault.operation.empty())
    return strf("work on the device failed before any layer ran: {}", fault.what());
  return strf("cuDNN failed on the device at the layer {} ({}): {}", in_quotes(fault.layer), fault.operation,
              fault.what());
}

// The prediction is still shown, but nothing that failed on the card is called a fit.
PlanOutcome predict_after(const DeviceFault& fault, Workbench& bench, const Task& task) {
  bench.machine.forget();
  Extras extras = choose_extras(bench.question);
  extras.advice = AdviceWanted::never;
  PlanOutcome outcome = predict(bench, task, extras);
  const std::string message =
      describe(fault) +
      ". Training would probably meet the same fault; try another cuDNN or driver. The figures here are "
      "predicted, as with --no-measure, and no config was written";
  outcome.findings.insert(outcome.findings.begin(), {FindingCode::device_fault, message});
  outcome.fits = false;
  outcome.ending = Ending::machine_failed;
  outcome.errors = {describe(fault)};
  return outcome;
}

// `config_bytes` is what --output or --in-place gets, if anything.
void write_files(const Workbench& bench, const Presenters& presenters,
                 const std::optional<std::string>& config_bytes, PlanOutcome& outcome) {
  const std::string& html = bench.question.writes.html;
  std::vector<RunFiles::Contents> contents;
  if (config_bytes) contents.push_back({.path = config_destination(bench.question), .bytes = *config_bytes});
  if (!html.empty()) contents.push_back({.path = html, .bytes = presenters.page(outcome)});
  const std::vector<std::optional<WrittenFile>> written = bench.files.write(contents);
  if (config_bytes) outcome.output = written.front();
  if (!html.empty()) outcome.page = written.back();
}

// Judges the rest of the config, corrects it, and writes.
PlanOutcome finish(Workbench& bench, const Job& job, PlanOutcome outcome, const Presenters& presenters) {
  const PlanQuestion& question = bench.question;
  const ConfigScalesCheck scales = check_config_scales(question, bench.subject, job);
  append(outcome.findings, scales.findings);
  append(outcome.findings,
         unused_flags(question, bench.subject.model.trainer, outcome.answer, scales.was_run));
  outcome.fits = outcome.fits && !has_fault(scales.findings);
  outcome.ending = outcome.fits ? Ending::done : Ending::does_not_fit;
  ConfigUpdate update;
  if (outcome.fits && question.command == PlanCommand::solve)
    update = update_config(question, bench.subject, job, outcome.answer);
  outcome.config = update.changes;
  append(outcome.findings, update.findings);
  for (const Finding& finding : update.findings) {
    if (finding.code != FindingCode::manual_edit || !question.writes.writes_config()) continue;
    outcome.ending = Ending::bad_input;
    outcome.errors.push_back(finding.message + (question.writes.html.empty() ? ". Nothing was written"
                                                                             : ". No config was written"));
  }
  write_files(bench, presenters, update.bytes, outcome);
  return outcome;
}

PlanOutcome plan_on(Workbench& bench, const std::vector<Gpu>& gpus, const Presenters& presenters) {
  Task task = bench.task_for(gpus);
  const bool measures = gpus[0].ordinal && !bench.question.no_measure;
  if (measures && task.job.workload.framework.behaviours.cudnn_api == CudnnApi::engines) {
    for (const std::string& reason : bench.machine.attach(task.job.gpus))
      task.notes.push_back({FindingCode::not_measured, reason});
  }
  try {
    bench.calibrate_to_observations(task);
    PlanOutcome outcome = measures ? try_on_device(bench, task, presenters.progress)
                                   : predict(bench, task, choose_extras(bench.question));
    return finish(bench, task.job, std::move(outcome), presenters);
  } catch (const DeviceFault& fault) {
    PlanOutcome outcome = predict_after(fault, bench, task);
    write_files(bench, presenters, std::nullopt, outcome);
    return outcome;
  }
}

Survey survey_common_cards(Workbench& bench) {
  const PlanQuestion& question = bench.question;
  const Task without_gpus = bench.task_for({});
  const Claims claims = claims_of(without_gpus.goal);
  Survey survey{.why_no_gpu = bench.machine.why_none_visible(),
                .findings = check_claims(without_gpus.job, claims)};
  append(survey.findings, check_config_scales(question, bench.subject, without_gpus.job).findings);
  const size_t count = claims.chunks        ? claims.chunks->value.size()
                       : claims.gpu_numbers ? claims.gpu_numbers->value.size()
                                            : 1;
  for (const char* card : kCommonCards) {
    std::vector<Gpu> gpus;
    add_absent_gpus(gpus, parse_card_request(strf("{}x{}", count, card)));
    Task task = bench.task_for(gpus);
    bench.calibrate_to_observations(task);
    survey.cards.push_back(predict(bench, task, {.engines = question.lists_engines}));
  }
  append(survey.findings,
         unused_flags(question, bench.subject.model.trainer, survey.cards.back().answer, false));
  append(survey.findings, flags_unused_without_gpu(question));
  return survey;
}

// Identical cards share their layers, so only the first of them has any.
std::string profile_of(Machine& machine, const std::vector<Gpu>& gpus, const Job& job) {
  std::vector<ProfiledGpu> profile;
  for (size_t i = 0; i < gpus.size(); ++i) {
    ProfiledGpu entry{.card = gpus[i].card,
                      .free_bytes = gpus[i].free_bytes,
                      .recording = machine.of(gpus[i].card).recording()};
    if (i < job.gpus.size()) entry.recording.overhead_bytes = job.gpus[i].measured_overhead_bytes;
    const auto same_card = [&](const ProfiledGpu& other) { return other.card == entry.card; };
    if (std::any_of(profile.begin(), profile.end(), same_card)) entry.recording.layers.clear();
    profile.push_back(std::move(entry));
  }
  return write_profile(profile);
}

PlanOutcome record_profile(Workbench& bench, const std::vector<Gpu>& gpus, const Presenters& presenters) {
  if (gpus.empty())
    throw MachineError(
        strf("there is nothing to measure, as no GPU is visible: {}", bench.machine.why_none_visible()));
  if (const Strings reasons = bench.machine.attach(gpus); !reasons.empty())
    throw MachineError(join(reasons, "\n"));
  Task task = bench.task_for(gpus);
  try {
    PlanOutcome outcome = try_on_device(bench, task, presenters.progress);
    append(outcome.findings,
           unused_flags(bench.question, bench.subject.model.trainer, outcome.answer, false));
    write_files(bench, presenters, profile_of(bench.machine, gpus, task.job), outcome);
    return outcome;
  } catch (const DeviceFault& fault) {
    throw MachineError(describe(fault));
  }
}

}  // namespace

Outcome respond_with_plan(const PlanQuestion& question, const Presenters& presenters) {
  Workbench bench(question);
  const std::vector<Gpu> gpus = bench.find_gpus();
  if (question.command == PlanCommand::measure) return record_profile(bench, gpus, presenters);
  if (gpus.empty()) return survey_common_cards(bench);
  return plan_on(bench, gpus, presenters);
}

}  // namespace plan
