#include "workflow/resolve/gpu_choice.hpp"

#include "device/host.hpp"

namespace plan {
namespace {

// With a limit of its own PyTorch empties its cache in time, so the job may hold more.
std::string how_to_limit(const GpuAnswer& gpu) {
  const Budget& budget = gpu.memory.budget;
  const Bytes total_bytes = std::max<Bytes>(gpu.gpu.card.total_bytes, 1);
  const int64_t percent = (100 * budget.capacity(Budget::kSteps - 1) - 1) / total_bytes;
  if (percent <= 0) return "";
  return strf(
      ". A larger job may fit if the script calls torch.cuda.set_per_process_memory_fraction(0.{:02}); "
      "plan for that with --allocator-limit {}MiB",
      percent, total_bytes * percent / 100 / kMiB);
}

// For a platform that has an allocator limit as its remedy.
std::string about_the_cache(const GpuAnswer& gpu) {
  const Budget& budget = gpu.memory.budget;
  if (budget.when_full == WhenFull::overruns)
    return "PyTorch never empties its cache there, and this plan counts all of that" + how_to_limit(gpu);
  return strf(
      "This plan holds only if the script limits PyTorch to {}, with "
      "torch.cuda.set_per_process_memory_fraction({:.3f})",
      format_bytes(budget.bytes),
      static_cast<double>(budget.bytes) / static_cast<double>(gpu.gpu.card.total_bytes));
}

Finding mig_finding(size_t gpu_count) {
  Finding finding{FindingCode::mig,
                  "on a MIG slice PyTorch may fail with an NVML assertion where it would otherwise run a "
                  "layer with less workspace, so this plan leaves every layer its whole workspace"};
  if (gpu_count == 1) return finding;
  finding.severity = Severity::risk;
  finding.message += ". A trainer can seldom use several slices for one job, so check that yours can";
  return finding;
}

std::optional<Finding> platform_finding(const GpuAnswer& gpu, size_t gpu_count) {
  const Card& card = gpu.gpu.card;
  switch (card.platform) {
    case Platform::standard: return std::nullopt;
    case Platform::wsl:
      return Finding{
          FindingCode::wsl,
          "under WSL a full card spills into the host's memory, which makes the job many times slower "
          "and raises no error. " +
              about_the_cache(gpu)};
    case Platform::mig: return mig_finding(gpu_count);
    case Platform::shared_memory: break;
  }
  return Finding{
      FindingCode::shared_memory,
      strf("the {} shares the host's memory, so a job that takes too much gets no error and can "
           "freeze the machine. This plan uses at most {} of the {}; the rest has to hold the "
           "system, the trainer's own process and its data loaders{}. {}",
           card.name, format_bytes(gpu.gpu.free_bytes), format_bytes(card.total_bytes),
           gpu.gpu.ordinal ? ", and CUDA counts cached files as taken" : "", about_the_cache(gpu))};
}

}  // namespace

std::vector<Gpu> find_gpus(const GpuQuestion& question, Machine& machine) {
  std::vector<Gpu> gpus = machine.from_profiles(question.profiles);
  for (const CardRequest& request : question.cards) add_named_gpus(gpus, question, request);
  return gpus.empty() ? machine.visible(question.devices) : gpus;
}

void add_named_gpus(std::vector<Gpu>& gpus, const GpuQuestion& question, CardRequest request) {
  if (question.under_wsl && request.card.platform == Platform::standard)
    request.card.platform = Platform::wsl;
  add_absent_gpus(gpus, request);
}

bool may_rehearse(const PlanQuestion& question, const std::vector<Gpu>& gpus) {
  const auto is_shared = [](const Gpu& gpu) { return gpu.card.platform == Platform::shared_memory; };
  return question.rehearses_anywhere || std::ranges::none_of(gpus, is_shared);
}

Findings gpu_findings(const GpuQuestion& question, const Machine& machine, const Answer& answer) {
  Findings findings;
  for (const std::string& reason : machine.why_unavailable())
    findings.push_back({FindingCode::gpu_unavailable, reason});
  for (const GpuAnswer& gpu : answer.gpus) {
    const std::optional<Finding> finding = platform_finding(gpu, answer.gpus.size());
    if (finding && !has_code(findings, finding->code)) findings.push_back(*finding);
  }
  if (question.under_wsl && !has_code(findings, FindingCode::wsl)) {
    findings.push_back({FindingCode::unused_flag,
                        "--wsl was not used: it is for an ordinary card that is named with --gpu"});
  } else if (!question.under_wsl && !question.cards.empty() && runs_under_wsl()) {
    findings.push_back({FindingCode::wsl,
                        "this is WSL, but the named card is planned as under Linux. If the job "
                        "is to run here, add --wsl or leave --gpu out"});
  }
  for (const CardRequest& request : question.cards) {
    for (const Finding& finding : request.findings) {
      if (std::ranges::count(findings, finding.message, &Finding::message) == 0) findings.push_back(finding);
    }
  }
  return findings;
}

}  // namespace plan
