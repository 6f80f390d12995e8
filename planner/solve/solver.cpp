#include "solve/solver.hpp"

#include "answer/findings/rules.hpp"
#include "solve/advice/advice.hpp"
#include "solve/calibration.hpp"
#include "solve/checkpoint/checkpoint_answer.hpp"
#include "solve/comparisons.hpp"
#include "solve/next_batch.hpp"
#include "solve/rules.hpp"
#include "solve/search/frontier.hpp"
#include "solve/search/scale_search.hpp"
#include "solve/search/speed_search.hpp"
#include "solve/speed.hpp"

namespace plan {
namespace {

// A search for a split leaves GPUs out, rather than give one too few images or let a small one spoil it.
void forgive_what_a_split_avoids(const Job& job, const SplitBatch& goal, Findings& findings) {
  const bool all_alike = std::all_of(job.gpus.begin(), job.gpus.end(), [&](const Gpu& gpu) {
    // Visible cards of one model differ a little in what is free.
    return gpu.card == job.gpus[0].card &&
           std::abs(gpu.free_bytes - job.gpus[0].free_bytes) <= job.allowance.margin.of(gpu.free_bytes);
  });
  std::erase_if(findings, [&](const Finding& finding) {
    return (finding.as<ChunkTooSmall>() && goal.batch.value >= job.least_chunk()) ||
           (finding.as<IndivisibleBatch>() && !all_alike);
  });
}

// A placement that a search found must keep the same rules as one that is stated.
Findings check_found(const Job& job, const Placement& placement) {
  Claims claims{.batch = Stated<int64_t>{placement.total()},
                .chunks = Stated<std::vector<int64_t>>{placement.chunks}};
  if (!placement.image) claims.input = {placement.inputs[0]};
  return check_claims(job.on_gpus(placement.gpus), claims);
}

// Empty when all the job's GPUs are used, in their order.
std::string visible_devices_for(const Job& job, const Placement& placement) {
  if (placement.gpus == first_gpus(job.gpus.size())) return "";
  Strings entries;
  for (const int gpu : placement.gpus) entries.push_back(job.gpus[gpu].entry);
  return join(entries, ",");
}

Assumptions assumptions_of(const Job& job, const Placement& placement) {
  const Workload& workload = job.workload;
  RunOptions options = workload.options;
  if (workload.mode == Mode::train)
    options.accumulate = workload.training().passes_for(placement.total(), options);
  return {.model = workload.model.description->name,
          .framework = workload.framework.name(),
          .run = {.mode = workload.mode,
                  .options = options,
                  .behaviours = workload.framework.behaviours,
                  .gpus = static_cast<int>(placement.gpus.size()),
                  .batch = placement.total()},
          .margin = job.allowance.margin};
}

EngineTable engines_of(const Job& job, Schedules& schedules, const Placement& placement) {
  const Gpu& gpu = job.gpus[placement.gpus[0]];
  const auto schedule = schedules.get(gpu.card, gpu_share(job, placement, 0));
  EngineTable table;
  for (const CudnnOperation& operation : schedule->trace.operations) {
    if (operation.is_convolution())
      table[operation.key()] = job.engines(gpu).engines(operation, Engines::Depth::all);
  }
  return table;
}

}  // namespace

Size planned_input(const Workload& workload, const Goal& goal) {
  if (const auto* largest = std::get_if<LargestInput>(&goal))
    return nearest_legal_input(workload, largest->proportions);
  const std::optional<Stated<Size>> stated = claims_of(goal).input;
  return nearest_legal_input(workload, stated ? stated->value : workload.training().input);
}

Solver::Solver(Job job, Goal goal)
    : job_(std::move(job)),
      goal_(std::move(goal)),
      claims_(claims_of(goal_)),
      schedules_(job_.workload),
      input_(planned_input(job_.workload, goal_)),
      broken_rules_(check_claims(job_, claims_)) {}

bool Solver::has_found() {
  settle();
  return found_;
}

const Placement& Solver::placement() {
  settle();
  return placement_;
}

void Solver::settle() {
  if (!placement_.gpus.empty()) return;
  Findings unavoidable = broken_rules_;
  if (const auto* split = std::get_if<SplitBatch>(&goal_))
    forgive_what_a_split_avoids(job_, *split, unavoidable);
  const std::optional<Placement> found = has_fault(unavoidable) ? std::nullopt : search();
  found_ = found.has_value();
  placement_ = found ? *found : stated_placement();
  if (found_) broken_rules_ = check_found(job_, placement_);
  // The stated placement uses fewer GPUs too, but it may divide a batch that processes cannot.
  if (!found_ && first_of<IndivisibleBatch>(broken_rules_) == nullptr &&
      first_of<UnevenChunks>(broken_rules_) == nullptr)
    broken_rules_ = unavoidable;
}

std::optional<Placement> Solver::search() {
  Fitter fitter(job_, schedules_, {.is_for_the_answer = true});
  const Preference prefers = preference_of(goal_);
  if (const auto* goal = std::get_if<LargestBatch>(&goal_))
    return best_batch(fitter, input_, goal->limits, prefers);
  if (const auto* goal = std::get_if<SplitBatch>(&goal_))
    return best_split(fitter, input_, goal->batch.value, prefers);
  if (const auto* goal = std::get_if<LargestInput>(&goal_)) {
    if (goal->chunks) return largest_input(fitter, input_, batch_or_least(), goal->chunks->value);
    const std::optional<Placement> found = largest_input(fitter, input_, batch_or_least());
    return found ? best_split(fitter, found->inputs[0], found->total(), prefers) : found;
  }
  if (const auto* goal = std::get_if<TestScales>(&goal_)) {
    kept_scales_ = fitting_scales(fitter, *goal);
    if (!kept_scales_.empty()) return test_placement(job_, goal->image, kept_scales_, goal->batch);
  }
  return std::nullopt;
}

// The least batch that breaks no rule: batch norm after global pooling needs two images.
int64_t Solver::least_total() {
  if (job_.workload.mode == Mode::infer || job_.least_chunk() > 1) return job_.least_chunk();
  const auto schedule = schedules_.get(job_.gpus[0].card, {.chunk = 1, .inputs = {input_}});
  for (const BrokenLimit& limit : schedule->trace.broken_limits) {
    if (limit.kind == BrokenLimit::Kind::one_value_per_channel) return 2;
  }
  return 1;
}

Placement Solver::stated_placement() {
  if (const auto* goal = std::get_if<LargestBatch>(&goal_))
    return {.gpus = {job_.roomiest_gpu()},
            .chunks = {round_up(least_total(), goal->limits.multiple_of)},
            .inputs = {input_}};
  if (const auto* goal = std::get_if<TestScales>(&goal_)) {
    const std::vector<double>& scales = goal->candidates.value;
    const double least =
        job_.workload.testing().required_scale.value_or(*std::min_element(scales.begin(), scales.end()));
    return test_placement(job_, goal->image, {least}, goal->batch);
  }
  if (const Estimate* run = stated_run(goal_); run != nullptr && run->image && claims_.scales)
    return test_placement(job_, *run->image, claims_.scales->value, batch_or_least());

  const size_t gpus =
      std::min(job_.gpus.size(), claims_.gpu_numbers ? claims_.gpu_numbers->value.size() : job_.gpus.size());
  Placement placement{.inputs = {input_}};
  if (claims_.chunks && claims_.chunks->value.size() <= gpus) {
    for (const int64_t chunk : claims_.chunks->value) placement.chunks.push_back(std::max<int64_t>(chunk, 1));
  } else {
    const int64_t total = batch_or_least();
    const int64_t used = std::clamp<int64_t>(total / job_.least_chunk(), 1, static_cast<int64_t>(gpus));
    placement.chunks = default_split(job_, total, static_cast<int>(used));
  }
  placement.gpus = first_gpus(placement.chunks.size());
  for (size_t i = 0; i < placement.gpus.size() && claims_.gpu_numbers; ++i) {
    const std::string entry = std::to_string(claims_.gpu_numbers->value[i]);
    const auto listed =
        std::find_if(job_.gpus.begin(), job_.gpus.end(), [&](const Gpu& gpu) { return gpu.entry == entry; });
    if (listed != job_.gpus.end()) placement.gpus[i] = static_cast<int>(listed - job_.gpus.begin());
  }
  return placement;
}

Location Solver::where_stated() const {
  if (const auto* goal = std::get_if<TestScales>(&goal_)) return goal->candidates.where;
  if (placement_.image && claims_.scales) return claims_.scales->where;
  return claims_.batch ? claims_.batch->where : Location();
}

WayOut Solver::way_out_of(const Shortage& shortage, int64_t chunk) {
  if (shortage.only_in_validation) {
    const Validation validation = job_.workload.options.validation;
    if (validation == Validation::autograd) return WayOut::validate_without_gradients;
    return validation == Validation::as_test ? WayOut::validate_part_of_image : WayOut::validate_fewer_images;
  }
  const bool input_can_shrink =
      !job_.workload.model.trainer.sizes.fixed && !std::holds_alternative<LargestInput>(goal_);
  if (placement_.image) return input_can_shrink ? WayOut::smaller_scale : WayOut::larger_card;
  if (std::holds_alternative<LargestBatch>(goal_) && placement_.total() > least_total())
    return WayOut::relax_multiple;
  if (chunk > least_total()) return WayOut::smaller_batch;
  return input_can_shrink ? WayOut::smaller_input : WayOut::larger_card;
}

Findings Solver::shortage_findings(const MemoryCheck& check) {
  Findings findings;
  const bool seeks_batch = std::holds_alternative<LargestBatch>(goal_);
  for (const auto& [position, shortage] : check.shortages) {
    const int64_t chunk = check.gpus[position].chunk;
    findings.emplace_back(
        ShortInReplay{.shortage = shortage,
                      .way_out = way_out_of(shortage, chunk),
                      .mode = job_.workload.mode,
                      .chunk = chunk,
                      .input = placement_.largest_input(),
                      .is_nearest_input = first_of<IllegalInput>(broken_rules_) != nullptr,
                      .test_image = job_.workload.testing().image.value_or(placement_.inputs[0]),
                      .least_batch = seeks_batch ? std::optional(placement_.total()) : std::nullopt},
        where_stated());
  }
  return findings;
}

ScalesAnswer Solver::scales_answer(const TestScales& goal) {
  ScalesAnswer scales{.kept = kept_scales_, .largest = largest_scale(job_, schedules_, goal, kept_scales_)};
  if (!job_.workload.options.autotune) return scales;
  Job plain = job_;
  plain.workload.options.autotune = false;  // Schedules do not depend on it.
  Fitter fitter(plain, schedules_);
  scales.largest_without_autotune = largest_scale(plain, schedules_, goal, fitting_scales(fitter, goal));
  return scales;
}

bool Solver::runs_scales() const {
  const Estimate* run = stated_run(goal_);
  return std::holds_alternative<TestScales>(goal_) || (run != nullptr && run->image);
}

std::optional<Placement> Solver::largest_input_on(const Job& job) {
  Fitter fitter(job, schedules_);
  return largest_input(fitter, input_, least_total());
}

bool Solver::may_end_at_least_batch() {
  const int64_t twice = 2 * job_.least_chunk();
  const GpuShare share{.chunk = twice, .total = twice, .inputs = {input_}};
  Fitter fitter(job_, schedules_);
  return fitter.is_rejected(share) || fitter.headroom(job_.roomiest_gpu(), share).value_or(-1) < 0;
}

void Solver::add_comparisons(const MemoryCheck& check, const Extras& extras, Evidence& evidence) {
  const auto add = [&](const std::optional<Finding>& finding) {
    if (finding) evidence.findings.push_back(*finding);
  };
  const auto* largest = std::get_if<LargestBatch>(&goal_);
  const BatchLimits limits = largest != nullptr ? largest->limits : BatchLimits();
  if (check.layer_falling_back) {
    if (largest != nullptr || evidence.answers<SplitBatch>())
      evidence.batch_without_fallback =
          batch_without_fallback(job_, schedules_, placement_, limits.multiple_of);
    add(EngineFallback{*check.layer_falling_back, evidence.batch_without_fallback});
  }
  if (largest == nullptr) return;
  // What is left out or left empty for the sake of speed needs no other reason.
  if (largest->prefers == Preference::speed && job_.gpus.size() > 1) return;
  evidence.next_batch = next_batch_of(job_, schedules_, evidence, limits);
  add(compare_with_all_gpus(job_, schedules_, placement_, limits));
  if (extras.pinned_framework) add(compare_with_pinned(job_, placement_, limits.multiple_of));
}

Evidence Solver::checked_evidence(const Extras& extras) {
  MemoryCheck check = check_memory(job_, schedules_, placement(), where_stated());
  Evidence evidence{.goal = goal_,
                    .assumed = assumptions_of(job_, placement_),
                    .placement = placement_,
                    .gpus = check.gpus,
                    .first_gpu = std::move(check.first_gpu),
                    .visible_devices = found_ ? visible_devices_for(job_, placement_) : "",
                    .findings = broken_rules_,
                    .checkpoint = checkpoint_answer(job_, placement_)};
  append(evidence.findings, shortage_findings(check));
  append(evidence.findings, check.findings);
  if (!found_ && stated_run(goal_) == nullptr && !has_fault(evidence.findings))
    evidence.findings.emplace_back(NothingWithinLimits{});
  if (!evidence.checkpoint.blocks.empty()) evidence.findings.emplace_back(Recomputed{evidence.checkpoint});
  const bool seeks_size = evidence.answers<LargestInput>() || evidence.answers<TestScales>() ||
                          (extras.frontier && extras.frontier->from_a_quarter);
  if (seeks_size && job_.workload.model.trainer.sizes.fixed)
    evidence.findings.emplace_back(FixedInput{job_.workload.training().input});
  if (const auto* goal = std::get_if<TestScales>(&goal_)) evidence.scales = scales_answer(*goal);
  add_times(job_, schedules_, evidence);
  if (extras.side_answers) evidence.cost = fit_cost_line(job_, schedules_, placement_);
  if (extras.side_answers && !has_fault(evidence.findings)) add_comparisons(check, extras, evidence);
  if (extras.engines) evidence.first_gpu.engines = engines_of(job_, schedules_, placement_);
  return evidence;
}

bool Solver::is_short_of_memory(const Evidence& evidence) const {
  const auto* goal = std::get_if<TestScales>(&goal_);
  return first_of<ShortInReplay>(evidence.findings) != nullptr ||
         first_of<NothingWithinLimits>(evidence.findings) != nullptr ||
         (goal != nullptr && !job_.workload.testing().one_scale &&
          kept_scales_.size() < goal->candidates.value.size());
}

Evidence Solver::evidence(const Extras& extras) {
  Evidence evidence;
  std::vector<Search> searches = {[&] { evidence = checked_evidence(extras); }};
  const bool seeks_inputs = extras.side_answers && !runs_scales() &&
                            (std::holds_alternative<LargestBatch>(goal_) || extras.frontier);
  const bool seeks_on_one = seeks_inputs && !job_.workload.model.trainer.sizes.fixed;
  const Search on_one_gpu = [&] {
    // A helper starts before the leader is known, and it is nearly always the first GPU.
    if (const auto found = largest_input_on(job_.on_gpus({placement_.gpus.empty() ? 0 : placement_.gpus[0]})))
      evidence.largest_input = {.input = found->inputs[0], .batch = found->total()};
  };
  const bool starts_on_one = seeks_on_one && (extras.always_largest_input || may_end_at_least_batch());
  if (starts_on_one) searches.push_back(on_one_gpu);
  std::optional<Placement> on_all_gpus;
  if (seeks_inputs && extras.frontier) searches.emplace_back([&] { on_all_gpus = largest_input_on(job_); });
  Frontier frontier(job_, schedules_, input_, extras.frontier.value_or(FrontierWanted()));
  if (extras.frontier && !runs_scales()) frontier.add_searches(input_, searches);
  run_side_by_side(job_, searches);

  if (seeks_on_one && !starts_on_one && placement_.total() <= std::max<int64_t>(job_.least_chunk(), 2))
    on_one_gpu();
  if (on_all_gpus) {
    extras.announce("finding the largest batch at each input size");
    searches.clear();
    frontier.add_searches(on_all_gpus->inputs[0], searches);
    run_side_by_side(job_, searches);
    evidence.frontier = frontier.points(on_all_gpus->inputs[0]);
  }
  if (extras.advice == AdviceWanted::always ||
      (extras.advice == AdviceWanted::when_short && is_short_of_memory(evidence))) {
    extras.announce("trying ways to make more fit");
    evidence.advice = advise(job_, evidence);
  }
  return evidence;
}

}  // namespace plan
