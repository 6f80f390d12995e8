#include "solve/checker.hpp"

namespace plan {
namespace {

Replay replay_at(const Job& job, const Gpu& gpu, const Assessment& a, Bytes capacity, bool detailed = false) {
  PaperDevice device(capacity, a.budget.outside_bytes);
  return replay(*a.schedule, job.workload, job.engines(gpu), device, {false, detailed});
}

// A capacity above `failing` at which the run passes, within half a percent of one at which it does not.
Bytes capacity_that_passes(const Job& job, const Gpu& gpu, const Assessment& a, Bytes failing) {
  Bytes low = std::max({failing, a.schedule->floor_bytes, Bytes{0}});
  Bytes step = std::max(low / 32, 2 * kMiB);
  while (replay_at(job, gpu, a, checked_add(low, step)).failure) {
    low += step;
    step = checked_mul(step, 2);
  }
  Bytes high = low + step;
  while (high - low > std::max(high / 200, 2 * kMiB)) {
    const Bytes middle = (low + high) / 2;
    (replay_at(job, gpu, a, middle).failure ? low : high) = middle;
  }
  return high;
}

Assessment assess(const Job& job, Schedules& schedules, const Gpu& gpu, const GpuShare& share) {
  Assessment a{budget_for(job, gpu, share), schedules.get(gpu.card, share)};
  Bytes failing = 0;
  for (int step = Budget::kSteps - 1; step >= 0 && !a.failure; --step) {
    const bool whole = step == Budget::kSteps - 1;
    Replay result = replay_at(job, gpu, a, a.budget.capacity(step), whole);
    a.failure = result.failure;
    failing = a.budget.capacity(step);
    if (result.fallbacks > 0) a.fallback_layer = result.first_fallback_layer;
    if (result.risk) a.risk = result.risk;
    if (whole) a.replay = std::move(result);
    if (a.budget.margin_bytes == 0) break;
  }
  if (!a.failure) return a;
  const Bytes needed = capacity_that_passes(job, gpu, a, failing);
  a.missing_bytes = needed - a.budget.capacity(0);
  if (a.replay.failure) a.replay = replay_at(job, gpu, a, needed, true);
  return a;
}

std::string place_of(const Assessment& a, Phase phase, int layer) {
  const std::string name = a.schedule->layer_name(layer);
  return name_of(phase) + (name.empty() ? "" : strf(", at {}", in_quotes(name)));
}

Finding memory_fault(const Job& job, const Assessment& a, const Replay::Failure& failure,
                     const std::string& subject, const GpuShare& share, bool only_margin) {
  const char* what = job.workload.mode == Mode::infer ? "testing at" : "a batch of";
  const std::string size = job.workload.mode == Mode::infer
                               ? format_size(*std::max_element(share.inputs.begin(), share.inputs.end()))
                               : std::to_string(share.chunk);
  return {"out-of-memory",
          strf("{} {} {} {}: {} is missing, counting the margin of {}. It runs out in {}{}. Use a smaller {}",
               what, size, only_margin ? "leaves less than the margin on" : "does not fit on", subject,
               format_bytes(a.missing_bytes), format_bytes(a.budget.margin_bytes),
               place_of(a, failure.phase, failure.layer),
               failure.in_search ? ", in cuDNN's algorithm search" : "",
               job.workload.mode == Mode::infer  ? "scale"
               : share.chunk > job.least_chunk() ? "batch"
                                                 : "input, or a larger card")};
}

Finding limit_fault(const Assessment& a, const BrokenLimit& limit) {
  const std::string layer = in_quotes(a.schedule->layer_name(limit.layer));
  if (limit.kind == BrokenLimit::Kind::too_many_elements) {
    return {"index-limit",
            strf("a tensor of {} has 2^31 elements or more, which 32-bit kernels cannot index however much "
                 "memory there is. Use a smaller batch or input",
                 layer)};
  }
  return {"chunk-too-small",
          strf("the batch norm {} would see one value per channel, which PyTorch refuses in training. "
               "Give each GPU at least 2 images",
               layer)};
}

Finding search_risk(const Job& job, const Assessment& a, const Replay::SearchRisk& risk) {
  const bool bounded = !job.workload.framework.behaviours.autotunes_outside_pool;
  const bool lacks_room = risk.buffer_bytes + risk.candidate_bytes > risk.free_bytes;
  return {"autotune",
          strf("{}cuDNN's algorithm search is a risk: at {} one candidate wants a workspace of {}, {}. {} If "
               "it fails "
               "there, set {}",
               a.failure ? "" : "the tensors fit, but ", in_quotes(a.schedule->layer_name(risk.layer)),
               format_bytes(risk.candidate_bytes),
               lacks_room ? strf("with only {} free",
                                 format_bytes(std::max<Bytes>(risk.free_bytes - risk.buffer_bytes, 0)))
                          : std::string("more than 2^32 bytes"),
               bounded ? "PyTorch should skip such candidates."
                       : "That may end the search with an error; it is not a proven cause.",
               job.workload.framework.autotune_off_line()),
          Finding::Severity::risk};
}

}  // namespace

// The 5th and 95th percentiles of measured over predicted, rounded outward; see docs/accuracy.md.
std::pair<Bytes, Bytes> likely_range(const Assessment& assessment) {
  const auto [low, high] =
      assessment.replay.source == Source::estimated ? std::pair(0.92, 1.17) : std::pair(0.92, 1.05);
  const Bytes expected = assessment.expected_bytes();
  const Bytes most = assessment.failure ? limits::kTensorBytes : std::max(expected, assessment.budget.bytes);
  return {scaled_by(expected, low), std::min(scaled_by(expected, high), std::max(most, expected))};
}

void check_memory(const Job& job, Schedules& schedules, const Placement& setting, const Location& where,
                  Result& result) {
  result.setting = setting;
  result.gpus.clear();
  std::map<std::tuple<std::string, Bytes, GpuShare>, std::shared_ptr<const Assessment>> assessed;
  std::set<std::string> reported;
  const auto report = [&](Finding finding, bool once) {
    if (finding.severity == Finding::Severity::fault) finding.where = where;
    if (reported.insert(finding.code).second || !once) result.findings.push_back(std::move(finding));
  };
  const int64_t total = setting.total();
  for (int position = 0; position < std::ssize(setting.gpus); ++position) {
    const Gpu& gpu = job.gpus[setting.gpus[position]];
    const GpuShare share = gpu_share(job, setting, position, setting.chunks[position], total);
    std::shared_ptr<const Assessment>& a = assessed[{gpu.card.name, gpu.free_bytes, share}];
    if (a == nullptr) {
      a = std::make_shared<const Assessment>(assess(job, schedules, gpu, share));
      const std::string subject =
          job.gpus.size() > 1 ? strf("GPU {} ({})", gpu.entry, gpu.card.name) : "the " + gpu.card.name;
      const bool only_margin = a->replay.peak_reserved_bytes <= a->budget.capacity(Budget::kSteps - 1);
      if (a->failure) report(memory_fault(job, *a, *a->failure, subject, share, only_margin), false);
      for (const BrokenLimit& limit : a->schedule->trace.broken_limits) report(limit_fault(*a, limit), true);
      // A guarded search adds nothing to the news that the run does not fit.
      const bool guarded = !job.workload.framework.behaviours.autotunes_outside_pool;
      if (a->risk && !(a->failure && guarded)) report(search_risk(job, *a, *a->risk), true);
    }
    result.gpus.push_back({gpu, share.chunk, a, a->replay.source.value_or(Source::estimated)});
  }
  result.fits = !has_fault(result.findings);
}

}  // namespace plan
