#include "trial/attempt.hpp"

#include <utility>

#include "schedule/framework.hpp"
#include "trial/command.hpp"
#include "trial/launcher.hpp"

namespace plan {
namespace {

// A command may run a small program before the real one.
bool tells_more(const HookReport& a, const HookReport& b) {
  const auto rank = [](const HookReport& report) {
    return std::tuple(report.is_short_of_room(), report.ending != HookEnding::running,
                      report.backward_passes > 0, -report.rank, report.cards[0].rows.size());
  };
  return rank(a) > rank(b);
}

void require_whole_step(const TrialJob& job, const Setting& setting, const HookReport& lead) {
  if (lead.is_short_of_room()) return;
  const std::string with = command_with(setting);
  if (lead.backward_passes == 0 && lead.layers.empty())
    throw CommandFailure(
        strf("{} ended before any module ran on a GPU. Does its data fill one batch?", with));
  if (lead.backward_passes == 0 && intended_mode(job, lead) == Mode::train) {
    throw CommandFailure(
        strf("{} ended without a training step. If it resumes from a finished run, tell it "
             "not to; if it only tests, add --mode infer",
             with));
  }
}

bool passes_within_margin(const CardLedger& ledger, const Allocations& allocations, const UsedGpu& used,
                          bool keeps_margin) {
  const WhenFull behaviour = used.budget.when_full;
  if (behaviour != WhenFull::recovers && has_fallen_back(ledger, allocations)) return false;
  const Bytes reserved_bytes = used.use.memory.peak_reserved_bytes;
  const int launched_step = keeps_margin ? 0 : Budget::kSteps - 1;
  for (int step = launched_step; step < Budget::kSteps; ++step) {
    const Bytes capacity_bytes = used.budget.capacity(step);
    // A launch has a limit, at which PyTorch empties its cache. Where the real run overruns, it has none.
    const bool is_as_launched = step == launched_step && behaviour != WhenFull::overruns;
    const bool is_known = reserved_bytes <= capacity_bytes && (is_as_launched || !used.use.has_given_back);
    if (!is_known && !replay_at(ledger, allocations, capacity_bytes, behaviour)) return false;
  }
  return true;
}

// Where no launch has made these requests within this budget, the figures are a replay's.
void take_figures_of_replay(const WholeRun& run, UsedGpu& used) {
  const Bytes capacity_bytes = std::max(used.needed_capacity_bytes, used.budget.capacity(0));
  const Replayed replayed = run.replay(capacity_bytes).value_or(Replayed{capacity_bytes});
  Allocations allocations = run.allocations();
  for (const size_t row : replayed.refused_rows) allocations.leave_out(row);
  used.use = use_of(run.requests().ledger, allocations, run.requests().layers);
  MemoryUse& memory = used.use.memory;
  const auto within = [&](Bytes bytes, Bytes least_bytes) {
    return std::max(std::min(bytes, capacity_bytes), least_bytes);
  };
  memory.peak_allocated_bytes = within(memory.peak_allocated_bytes, memory.peak.in_use_bytes());
  memory.peak_reserved_bytes =
      within(memory.peak_reserved_bytes, std::max(replayed.reserved_bytes, memory.peak_allocated_bytes));
  for (PhasePeak& peak : used.use.peaks) {
    peak.allocated_bytes = within(peak.allocated_bytes, used.use.tensor_peaks[peak.phase].bytes);
    peak.reserved_bytes = within(peak.reserved_bytes, peak.allocated_bytes);
  }
}

UsedGpu used_gpu(const TrialJob& job, const Gpu& gpu, const HookReport& report, const CardLedger& ledger,
                 const LaunchOptions& options) {
  const Allocations allocations(ledger, report.layers);
  UsedGpu used{.gpu = gpu,
               .budget = trial_budget(job, gpu, options.uses_nccl, &ledger),
               .use = use_of(ledger, allocations, report.layers),
               .requests = std::make_shared<Requests>(Requests{ledger, report.layers, report.epochs})};
  Budget judged = used.budget;
  if (!options.keeps_margin) judged.margin_bytes = 0;
  const WholeRun run(*used.requests, judged);
  used.piles = run.piles();
  const bool is_replayed = options.lifts_limit || !used.piles.empty();
  if (report.is_short_of_room()) {
    used.is_short = used.use.last_refused_bytes > 0 || report.cards.size() == 1;
  } else if (!options.lifts_limit) {
    used.is_short = !passes_within_margin(ledger, allocations, used, options.keeps_margin);
  }
  used.is_short = used.is_short || (is_replayed && !run.passes());
  if (used.is_short && (!report.is_short_of_room() || !used.piles.empty()))
    used.needed_capacity_bytes = run.least_capacity_bytes();
  if (is_replayed) take_figures_of_replay(run, used);
  return used;
}

// One side that the network has got three times is a cube's.
Setting as_taken(const TrialJob& job, Setting setting, Size seen) {
  if (setting.input && job.size_is_one_side && has_placeholder(job.command, kSizePlaceholder) &&
      seen.depth == seen.height && seen.height == setting.input->height)
    setting.input->depth = seen.depth;
  return setting;
}

}  // namespace

Budget trial_budget(const TrialJob& job, const Gpu& gpu, bool uses_nccl, const CardLedger* ledger) {
  Allowance allowance = job.allowance;
  if (ledger != nullptr && ledger->own_limit_bytes) {
    allowance.allocator_limit_bytes =
        std::min(*ledger->own_limit_bytes, allowance.allocator_limit_bytes.value_or(limits::kTensorBytes));
  }
  // There plan takes less to be free than PyTorch is told, so the difference does not show the context.
  const bool hides_context =
      gpu.card.platform == Platform::wsl || gpu.card.platform == Platform::shared_memory;
  return budget_of(
      gpu, allowance,
      {.behaviours = newest_framework().behaviours,
       .uses_nccl = uses_nccl,
       .is_estimated = !job.is_visible() || hides_context,
       .seen_bytes = job.is_visible() && ledger != nullptr ? gpu.free_bytes - ledger->room_bytes : 0});
}

Mode intended_mode(const TrialJob& job, const HookReport& report) {
  if (report.backward_passes > 0) return Mode::train;
  return job.mode.value_or(report.optimizers > 0 ? Mode::train : Mode::infer);
}

bool Attempt::uses_half_precision() const {
  RunOptions seen;
  lead.options.apply_to(seen);
  return seen.precision != Precision::fp32;
}

const UsedGpu* Attempt::short_gpu() const {
  const auto found = std::find_if(gpus.begin(), gpus.end(), [](const UsedGpu& gpu) { return gpu.is_short; });
  return found != gpus.end() ? &*found : lead.is_short_of_room() ? gpus.data() : nullptr;
}

Attempt attempt_from(const TrialJob& job, const Setting& setting, std::vector<HookReport> reports,
                     const LaunchOptions& options) {
  std::sort(reports.begin(), reports.end(), tells_more);
  require_whole_step(job, setting, reports[0]);
  const int processes = reports[0].processes;
  std::map<std::string, UsedGpu> used;
  std::map<std::string, int> ranks;
  for (const HookReport& report : reports) {
    for (const CardLedger& ledger : report.cards) {
      if (ranks.try_emplace(ledger.entry, report.rank).first->second != report.rank ||
          processes > std::ssize(job.gpus)) {
        throw InputError(
            strf("the command starts {} processes for {} GPU{}, and a trial needs a GPU to itself "
                 "for each. Start one for each GPU, and see that each uses only its own",
                 processes, job.gpus.size(), job.gpus.size() == 1 ? "" : "s"));
      }
      const auto gpu = std::find_if(job.gpus.begin(), job.gpus.end(),
                                    [&](const Gpu& each) { return each.entry == ledger.entry; });
      const UsedGpu use = used_gpu(job, *gpu, report, ledger, options);
      UsedGpu& kept = used.try_emplace(ledger.entry, use).first->second;
      if (!kept.is_short &&
          (use.is_short || use.use.memory.peak_reserved_bytes > kept.use.memory.peak_reserved_bytes))
        kept = use;
    }
  }
  Attempt attempt{.setting = as_taken(job, setting, reports[0].input), .lead = std::move(reports[0])};
  // The launch ends when one rank runs short, and the others are taken to be like that one.
  for (const Gpu& gpu : job.gpus) {
    if (std::ssize(used) < processes &&
        used.try_emplace(gpu.entry, used.at(attempt.lead.cards[0].entry)).second)
      used.at(gpu.entry).gpu = gpu;
    if (used.contains(gpu.entry)) attempt.gpus.push_back(used.at(gpu.entry));
  }
  if (attempt.fits() && attempt.gpus[0].use.memory.peak_allocated_bytes == 0)
    throw InputError(
        "the command does without PyTorch's caching allocator, so a trial cannot see its memory");
  attempt.lead.options.choose(run_option("allocator"),
                              attempt.lead.cards[0].is_expandable ? "expandable" : "default", "allocator");
  if (attempt.lead.ending == HookEnding::out_of_memory)
    attempt.ran_out = {attempt.short_gpu()->use.last_phase, attempt.lead.last_layer};
  attempt.lead.cards.clear();
  return attempt;
}

}  // namespace plan
