#include "workflow/planning.hpp"

#include "config/correct/correction.hpp"
#include "solve/checkpoint/checkpoint_search.hpp"
#include "solve/rules.hpp"
#include "solve/solver.hpp"
#include "workflow/finish/config_scales.hpp"
#include "workflow/finish/config_update.hpp"
#include "workflow/finish/premises.hpp"
#include "workflow/finish/unused_flags.hpp"
#include "workflow/finish/writing.hpp"
#include "workflow/on_device.hpp"
#include "workflow/resolve/gpu_choice.hpp"
#include "workflow/resolve/planning_context.hpp"

namespace plan {
namespace {

constexpr auto kCommonCards = std::to_array({"1080ti", "t4", "3060", "3090", "4090", "a100-80gb"});

// A trainer's own list of GPUs counts from the visible ones, so it and CUDA_VISIBLE_DEVICES must not both
// choose.
Finding left_out_finding(const Job& job, const Answer& answer, bool trainer_lists_gpus) {
  const size_t left_out = job.gpus.size() - answer.gpus.size();
  const std::string what =
      left_out == 0 ? "the GPUs have to change places, since the first does extra work for the others and "
                      "has too little room for it"
                    : strf("{} of the {} GPUs {} left out, having too little memory or no images to take",
                           left_out, job.gpus.size(), left_out == 1 ? "is" : "are");
  const std::string devices = shell_word(answer.visible_devices);
  return {FindingCode::gpu_left_out,
          trainer_lists_gpus ? strf("{}. The trainer's own list of GPUs becomes {}, so start it with the "
                                    "same GPUs visible as now",
                                    what, devices)
                             : strf("{}. Start the trainer with CUDA_VISIBLE_DEVICES={}", what, devices)};
}

PlanOutcome outcome_of(PlanningContext& context, const PreparedJob& prepared, const Answer& answer) {
  Findings findings = answer.findings;
  const bool listed = lists_gpus(context.loaded.model.trainer, context.loaded.config_or_null());
  if (!answer.visible_devices.empty()) findings.push_back(left_out_finding(prepared.job, answer, listed));
  append(findings, prepared.notes);
  append(findings, gpu_findings(context.question.gpus, context.machine, answer));
  append(findings, context.cudnn_findings(prepared.job, answer));
  return {.answer = answer,
          .framework_reason = prepared.framework_reason,
          .premises = premises_of(context.loaded.model, context.loaded.config_or_null(), answer,
                                  context.guard_of_import),
          .visible_devices = listed ? "" : answer.visible_devices,
          .findings = findings,
          .fits = answer.fits()};
}

Extras extras_of(const PlanningContext& context) {
  Extras extras = choose_extras(context.question);
  extras.announce = context.presenters.stage;
  return extras;
}

void choose_checkpoints(const PlanningContext& context, PreparedJob& prepared) {
  context.presenters.stage("choosing the blocks to recompute");
  prepared.job = with_chosen_checkpoints(prepared.job, prepared.goal);
  context.presenters.stage("working out what fits");
}

PlanOutcome predict(PlanningContext& context, const PreparedJob& prepared, const Extras& extras) {
  return outcome_of(context, prepared, Solver(prepared.job, prepared.goal).answer(extras));
}

// Leaves in `prepared` what the cards have taught.
PlanOutcome try_on_device(PlanningContext& context, PreparedJob& prepared) {
  const bool solves = context.question.command == PlanCommand::solve;
  const bool rehearses = solves && may_rehearse(context.question, prepared.job.gpus);
  if (solves && !rehearses) {
    prepared.notes.push_back(
        {FindingCode::not_measured,
         "the plan was not rehearsed, since that would fill memory that the host shares. To "
         "rehearse it all the same, add --rehearse"});
  }
  const SolvedOnDevice solved = solve_on_device(prepared.job, prepared.goal, extras_of(context), rehearses,
                                                context.machine, context.presenters.progress);
  prepared.job = solved.job;
  append(prepared.notes, solved.notes);
  PlanOutcome outcome = outcome_of(context, prepared, solved.answer);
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
PlanOutcome predict_after(const DeviceFault& fault, PlanningContext& context, const PreparedJob& prepared) {
  context.machine.forget();
  Extras extras = extras_of(context);
  extras.advice = AdviceWanted::never;
  PlanOutcome outcome = predict(context, prepared, extras);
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

// Judges the rest of the config, corrects it, and writes.
PlanOutcome finish(PlanningContext& context, const Job& job, PlanOutcome outcome) {
  const PlanQuestion& question = context.question;
  const ConfigScalesCheck scales = check_config_scales(question, context.loaded, job);
  append(outcome.findings, scales.findings);
  append(outcome.findings,
         unused_flags(question, context.loaded.model.trainer, outcome.answer, scales.was_run));
  if (question.rehearses_anywhere && outcome.rehearsals.empty()) {
    outcome.findings.push_back({FindingCode::unused_flag,
                                "--rehearse was not used: only a setting that plan has found for a visible "
                                "GPU is rehearsed"});
  }
  outcome.fits = outcome.fits && !has_fault(scales.findings);
  outcome.ending = outcome.fits ? Ending::done : Ending::does_not_fit;
  ConfigUpdate update;
  if (outcome.fits && question.command == PlanCommand::solve)
    update = update_config(question, context.loaded, job, outcome.answer);
  take_update(question, update, outcome);
  write_files(context.question, context.files, context.presenters, update.bytes, outcome);
  return outcome;
}

PlanOutcome plan_on(PlanningContext& context, const std::vector<Gpu>& gpus) {
  PreparedJob prepared = context.prepare(gpus);
  const bool measures = gpus[0].ordinal && !context.question.no_measure;
  if (measures && prepared.job.workload.framework.behaviours.cudnn_api == CudnnApi::engines) {
    for (const std::string& reason : context.machine.attach(prepared.job.gpus))
      prepared.notes.push_back({FindingCode::not_measured, reason});
  }
  try {
    context.calibrate_to_observations(prepared);
    choose_checkpoints(context, prepared);
    PlanOutcome outcome =
        measures ? try_on_device(context, prepared) : predict(context, prepared, extras_of(context));
    return finish(context, prepared.job, std::move(outcome));
  } catch (const DeviceFault& fault) {
    PlanOutcome outcome = predict_after(fault, context, prepared);
    write_files(context.question, context.files, context.presenters, std::nullopt, outcome);
    return outcome;
  }
}

// All under one framework, so that they can be compared.
std::vector<PlanOutcome> plans_on_common_cards(PlanningContext& context, size_t count) {
  std::vector<Gpu> one_of_each;
  for (const char* card : kCommonCards) add_absent_gpus(one_of_each, parse_card_request(card));
  std::vector<PreparedJob> jobs;
  for (const char* card : kCommonCards) {
    std::vector<Gpu> gpus;
    add_named_gpus(gpus, context.question.gpus, parse_card_request(strf("{}x{}", count, card)));
    jobs.push_back(context.prepare(gpus, one_of_each));
  }
  context.presenters.stage("planning for common cards");
  std::vector<std::optional<PlanOutcome>> outcomes(jobs.size());
  std::vector<Search> searches;
  for (size_t i = 0; i < jobs.size(); ++i) {
    searches.emplace_back([&, i] {
      context.calibrate_to_observations(jobs[i]);
      jobs[i].job = with_chosen_checkpoints(jobs[i].job, jobs[i].goal);
      outcomes[i].emplace(predict(context, jobs[i], {.engines = context.question.lists_engines}));
    });
  }
  run_side_by_side(jobs[0].job, searches);
  std::vector<PlanOutcome> plans;
  for (const std::optional<PlanOutcome>& outcome : outcomes) {
    if (outcome) plans.push_back(*outcome);
  }
  return plans;
}

Survey survey_common_cards(PlanningContext& context) {
  const PlanQuestion& question = context.question;
  const PreparedJob without_gpus = context.prepare({});
  const Claims claims = claims_of(without_gpus.goal);
  Survey survey{.why_no_gpu = context.machine.why_none_visible(),
                .findings = check_claims(without_gpus.job, claims)};
  append(survey.findings, check_config_scales(question, context.loaded, without_gpus.job).findings);
  for (const Finding& note : without_gpus.notes) {
    if (is_doubt(note)) survey.findings.push_back(note);
  }
  const size_t count = claims.chunks        ? claims.chunks->value.size()
                       : claims.gpu_numbers ? claims.gpu_numbers->value.size()
                                            : 1;
  survey.cards = plans_on_common_cards(context, count);
  append(survey.findings,
         unused_flags(question, context.loaded.model.trainer, survey.cards.back().answer, false));
  append(survey.findings, flags_unused_without_gpu(question));
  if (question.gpus.under_wsl) {
    survey.findings.push_back(
        {FindingCode::wsl, "these cards are planned as under WSL, where PyTorch's whole cache has to fit"});
  }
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

PlanOutcome record_profile(PlanningContext& context, const std::vector<Gpu>& gpus) {
  if (gpus.empty())
    throw MachineError(
        strf("there is nothing to measure, as no GPU is visible: {}", context.machine.why_none_visible()));
  if (const Strings reasons = context.machine.attach(gpus); !reasons.empty())
    throw MachineError(join(reasons, "\n"));
  PreparedJob prepared = context.prepare(gpus);
  try {
    choose_checkpoints(context, prepared);
    PlanOutcome outcome = try_on_device(context, prepared);
    append(outcome.findings,
           unused_flags(context.question, context.loaded.model.trainer, outcome.answer, false));
    write_files(context.question, context.files, context.presenters,
                profile_of(context.machine, gpus, prepared.job), outcome);
    return outcome;
  } catch (const DeviceFault& fault) {
    throw MachineError(describe(fault));
  }
}

}  // namespace

Outcome respond_with_plan(const PlanQuestion& asked, const Presenters& presenters) {
  const PlanQuestion question = with_implied_config(asked);
  presenters.stage("reading the network");
  try {
    PlanningContext context(question, presenters);
    presenters.stage("looking at the GPUs");
    const std::vector<Gpu> gpus = find_gpus(question.gpus, context.machine);
    if (question.command == PlanCommand::measure) return record_profile(context, gpus);
    if (gpus.empty()) return survey_common_cards(context);
    return plan_on(context, gpus);
  } catch (const OtherNetwork& other) {
    return Refusal{other.finding};
  }
}

}  // namespace plan
