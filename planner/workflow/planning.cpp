#include "workflow/planning.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "answer/findings/memory.hpp"
#include "answer/judge.hpp"
#include "config/correct/correction.hpp"
#include "solve/checkpoint/checkpoint_search.hpp"
#include "solve/rules.hpp"
#include "solve/solver.hpp"
#include "solve/speed.hpp"
#include "workflow/finish/config_scales.hpp"
#include "workflow/finish/described_config.hpp"
#include "workflow/finish/premises.hpp"
#include "workflow/finish/unused_flags.hpp"
#include "workflow/finish/writing.hpp"
#include "workflow/on_device.hpp"
#include "workflow/resolve/gpu_choice.hpp"
#include "workflow/resolve/planning_context.hpp"

namespace plan {
namespace {

constexpr auto kCommonCards = std::to_array({"1080ti", "t4", "3060", "3090", "4090", "a100-80gb"});

// All that was found out about a job on one set of GPUs.
struct Gathered {
  Evidence evidence;
  std::vector<Rehearsal> rehearsals;
  Findings afterthoughts;  // On the config's test scales, and on flags that had no effect.
};

// Adds what reading the question and looking at the machine have found, and has it all judged.
PlanOutcome judged(PlanningContext& context, const GpuQuestion& named, const PreparedJob& prepared,
                   Gathered gathered) {
  Evidence& evidence = gathered.evidence;
  const ModelAndConfig& loaded = context.loaded;
  // A trainer's own list of GPUs counts from the visible ones, so it and CUDA_VISIBLE_DEVICES must not both
  // choose.
  const bool is_listed = lists_gpus(loaded.model.trainer, loaded.config_or_null());
  if (!evidence.visible_devices.empty()) {
    const int64_t gpus = std::ssize(prepared.job.gpus);
    evidence.findings.emplace_back(GpusLeftOut{gpus - std::ssize(evidence.gpus), gpus,
                                               evidence.visible_devices, is_listed,
                                               goes_by_speed(prepared.job, prepared.goal)});
  }
  const std::vector<int64_t>& chunks = evidence.placement.chunks;
  if (loaded.model.trainer.training.averages_gpu_losses && !chunks.empty()) {
    if (const auto [least, most] = std::ranges::minmax(chunks); least > 0 && least < most)
      evidence.findings.emplace_back(UnequalWeights{least, most});
  }
  append(evidence.findings, prepared.findings);
  if (loaded.config) append(evidence.findings, sharing_findings(context.question, *loaded.config, evidence));
  append(evidence.findings, gpu_findings(named, context.machine, evidence.gpus));
  append(evidence.findings, context.cudnn_findings(prepared.job, evidence.gpus));
  append(evidence.findings, gathered.afterthoughts);
  const Answer answer = judge(std::move(evidence), context.question.ignored);
  return {.answer = answer,
          .command = context.question.command,
          .premises = premises_of(loaded.model, loaded.config_or_null(), answer, prepared.framework_reason,
                                  context.guard_of_import),
          .visible_devices = is_listed ? "" : answer.visible_devices,
          .rehearsals = gathered.rehearsals};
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

Gathered predict(const PreparedJob& prepared, const Extras& extras) {
  return {Solver(prepared.job, prepared.goal).evidence(extras)};
}

// Leaves in `prepared` what the cards have taught.
Gathered try_on_device(PlanningContext& context, PreparedJob& prepared) {
  const bool solves = context.question.command == PlanCommand::solve;
  const bool rehearses = solves && may_rehearse(context.question, prepared.job.gpus);
  if (solves && !rehearses) prepared.findings.emplace_back(NotRehearsed{});
  const SolvedOnDevice solved = solve_on_device(prepared.job, prepared.goal, extras_of(context), rehearses,
                                                context.machine, context.presenters.progress);
  prepared.job = solved.job;
  return {solved.evidence, solved.rehearsals};
}

std::string describe(const DeviceFault& fault) {
  if (fault.operation.empty())
    return strf("work on the device failed before any layer ran: {}", fault.what());
  return strf("cuDNN failed on the device at the layer {} ({}): {}", in_quotes(fault.layer), fault.operation,
              fault.what());
}

// The prediction is still shown, but nothing that failed on the card is called a fit.
Gathered predict_after(const DeviceFault& fault, PlanningContext& context, const PreparedJob& prepared) {
  context.machine.forget();
  Extras extras = extras_of(context);
  extras.advice = AdviceWanted::never;
  Gathered gathered = predict(prepared, extras);
  gathered.evidence.findings.insert(gathered.evidence.findings.begin(), FailedOnCard{describe(fault)});
  return gathered;
}

void add_afterthoughts(const PlanningContext& context, const PreparedJob& prepared, Gathered& gathered) {
  const PlanQuestion& question = context.question;
  Findings& findings = gathered.afterthoughts;
  const ConfigScalesCheck scales = check_config_scales(question, context.loaded, prepared.job);
  append(findings, scales.findings);
  append(findings, unused_flags(question, context.loaded.model.trainer, gathered.evidence, scales.was_run));
  if (question.rehearses_anywhere && gathered.rehearsals.empty())
    findings.emplace_back(UnusedFlag{"--rehearse", UnusedFlag::Reason::nothing_to_rehearse});
}

Gathered gather(PlanningContext& context, PreparedJob& prepared, bool measures) {
  context.calibrate_to_observations(prepared);
  choose_checkpoints(context, prepared);
  Gathered gathered = measures ? try_on_device(context, prepared) : predict(prepared, extras_of(context));
  add_afterthoughts(context, prepared, gathered);
  return gathered;
}

// Each job's own answer, with none of the further searches.
std::vector<Gathered> predict_each(const PlanningContext& context, std::vector<PreparedJob>& jobs) {
  std::vector<Gathered> gathered(jobs.size());
  std::vector<Search> searches;
  for (size_t i = 0; i < jobs.size(); ++i) {
    searches.emplace_back([&, i] {
      context.calibrate_to_observations(jobs[i]);
      jobs[i].job = with_chosen_checkpoints(jobs[i].job, jobs[i].goal);
      gathered[i] = predict(jobs[i], {.engines = context.question.lists_engines});
    });
  }
  run_side_by_side(jobs[0].job, searches);
  return gathered;
}

Comparison compare_cards(PlanningContext& context) {
  const PlanQuestion& question = context.question;
  const std::vector<CardRequest>& cards = question.gpus.compared;
  std::vector<PreparedJob> jobs;
  jobs.reserve(cards.size());
  for (const CardRequest& card : cards)
    jobs.push_back(context.prepare(find_gpus(for_compared_card(question.gpus, card), context.machine)));
  context.presenters.stage("planning for each card");
  std::vector<Gathered> gathered = predict_each(context, jobs);
  Comparison comparison;
  for (size_t i = 0; i < jobs.size(); ++i) {
    add_afterthoughts(context, jobs[i], gathered[i]);
    append(gathered[i].afterthoughts, flags_unused_in_comparison(question));
    comparison.cards.push_back(
        {compared_name(cards[i]),
         judged(context, for_compared_card(question.gpus, cards[i]), jobs[i], std::move(gathered[i]))});
  }
  write_page(question, context.files, context.presenters, comparison);
  return comparison;
}

PlanOutcome plan_on(PlanningContext& context, const std::vector<Gpu>& gpus) {
  PreparedJob prepared = context.prepare(gpus);
  const bool measures = gpus[0].ordinal && !context.question.no_measure;
  if (measures && prepared.job.workload.framework.behaviours.cudnn_api == CudnnApi::engines) {
    for (const std::string& error : context.machine.attach(prepared.job.gpus))
      prepared.findings.emplace_back(NotMeasured{error});
  }
  Gathered gathered;
  try {
    gathered = gather(context, prepared, measures);
  } catch (const DeviceFault& fault) {
    gathered = predict_after(fault, context, prepared);
  }
  PlanOutcome outcome = judged(context, context.question.gpus, prepared, std::move(gathered));
  ConfigUpdate update;
  if (outcome.answer.fits_as_judged() && context.question.command == PlanCommand::solve)
    update = update_described_config(context, prepared.job, gpus, outcome.answer);
  outcome.config = update.changes;
  write_files(context.question, context.files, context.presenters, update.bytes(), outcome);
  return outcome;
}

// All under one framework, so that they can be compared.
std::vector<PreparedJob> jobs_on_common_cards(PlanningContext& context, size_t count) {
  std::vector<Gpu> one_of_each;
  for (const char* card : kCommonCards) add_absent_gpus(one_of_each, parse_card_request(card));
  std::vector<PreparedJob> jobs;
  for (const char* card : kCommonCards) {
    std::vector<Gpu> gpus;
    add_named_gpus(gpus, context.question.gpus, parse_card_request(strf("{}x{}", count, card)));
    jobs.push_back(context.prepare(gpus, one_of_each));
  }
  return jobs;
}

Survey survey_common_cards(PlanningContext& context) {
  const PlanQuestion& question = context.question;
  const PreparedJob without_gpus = context.prepare({});
  const Claims claims = claims_of(without_gpus.goal);
  Findings findings = check_claims(without_gpus.job, claims);
  append(findings, check_config_scales(question, context.loaded, without_gpus.job).findings);
  append(findings, without_gpus.findings);

  const size_t count = claims.chunks        ? claims.chunks->value.size()
                       : claims.gpu_numbers ? claims.gpu_numbers->value.size()
                                            : 1;
  std::vector<PreparedJob> jobs = jobs_on_common_cards(context, count);
  context.presenters.stage("planning for common cards");
  std::vector<Gathered> gathered = predict_each(context, jobs);

  append(findings, unused_flags(question, context.loaded.model.trainer, gathered.back().evidence, false));
  append(findings, flags_unused_without_gpu(question));
  if (question.gpus.under_wsl) findings.emplace_back(CommonCardsUnderWsl{});
  const bool seeks_verdict = question.command != PlanCommand::solve || question.writes.writes_config();
  Survey survey{context.machine.why_none_visible(),
                judge_without_gpus(findings, seeks_verdict, question.ignored)};
  for (size_t i = 0; i < jobs.size(); ++i)
    survey.cards.push_back(judged(context, question.gpus, jobs[i], std::move(gathered[i])));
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
    Gathered gathered = try_on_device(context, prepared);
    gathered.afterthoughts =
        unused_flags(context.question, context.loaded.model.trainer, gathered.evidence, false);
    PlanOutcome outcome = judged(context, context.question.gpus, prepared, std::move(gathered));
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
    if (!question.gpus.compared.empty()) return compare_cards(context);
    presenters.stage("looking at the GPUs");
    const std::vector<Gpu> gpus = find_gpus(question.gpus, context.machine);
    if (question.command == PlanCommand::measure) return record_profile(context, gpus);
    if (gpus.empty()) return survey_common_cards(context);
    return plan_on(context, gpus);
  } catch (const OtherNetworkError& other) {
    return Refusal{{OtherNetwork{other.what()}, other.where}};
  }
}

}  // namespace plan
