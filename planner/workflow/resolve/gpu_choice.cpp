#include "workflow/resolve/gpu_choice.hpp"

#include <set>

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "answer/findings/rules.hpp"
#include "config/bind/one_gpu.hpp"
#include "config/bind/unread_settings.hpp"
#include "device/host.hpp"

namespace plan {
namespace {

std::optional<Finding> platform_finding(const GpuAnswer& gpu, size_t gpu_count) {
  switch (gpu.gpu.card.platform) {
    case Platform::standard: break;
    case Platform::wsl: return UnderWsl{gpu};
    case Platform::mig: return OnMigSlice{gpu_count > 1};
    case Platform::shared_memory: return SharedMemory{gpu};
  }
  return std::nullopt;
}

void add_assumptions(const CardRequest& request, Findings& findings) {
  if (!request.chip_of.empty()) findings.emplace_back(CardChipBorrowed{request.card.name, request.chip_of});
  if (!request.other_sizes.empty())
    findings.emplace_back(CardSoldInSizes{request.typed_name, request.size_gb, request.other_sizes});
  if (request.memory_is_derived) findings.emplace_back(CardMemoryDerived{request.card});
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

GpuQuestion for_compared_card(GpuQuestion question, const CardRequest& card) {
  question.cards = {card};
  question.compared.clear();
  return question;
}

std::string compared_name(const CardRequest& card) {
  const bool is_whole = !card.typed_name.empty();
  return strf("{}{}{}", card.count > 1 ? strf("{} x ", card.count) : "", card.card.name,
              is_whole ? "" : ", " + format_bytes(card.free_bytes));
}

bool may_rehearse(const PlanQuestion& question, const std::vector<Gpu>& gpus) {
  const auto is_shared = [](const Gpu& gpu) { return gpu.card.platform == Platform::shared_memory; };
  return question.rehearses_anywhere || std::ranges::none_of(gpus, is_shared);
}

Findings gpu_findings(const GpuQuestion& question, const Machine& machine,
                      const std::vector<GpuAnswer>& gpus) {
  Findings findings;
  for (const std::string& error : machine.why_unavailable()) findings.emplace_back(GpuUnavailable{error});
  std::set<Platform> platforms;
  for (const GpuAnswer& gpu : gpus) {
    const std::optional<Finding> finding = platform_finding(gpu, gpus.size());
    if (finding && platforms.insert(gpu.gpu.card.platform).second) findings.push_back(*finding);
  }
  if (question.under_wsl && !platforms.contains(Platform::wsl)) {
    findings.emplace_back(UnusedFlag{"--wsl", UnusedFlag::Reason::no_ordinary_card});
  } else if (!question.under_wsl && !question.cards.empty() && runs_under_wsl()) {
    findings.emplace_back(NamedCardOutsideWsl{});
  }
  std::set<std::pair<std::string, std::string>> named;
  for (const CardRequest& request : question.cards) {
    if (named.emplace(request.card.name, request.typed_name).second) add_assumptions(request, findings);
  }
  return findings;
}

Findings keep_to_granted_gpus(const BoundConfig& config, std::vector<Gpu>& gpus) {
  const Launch launch = config.launch();
  const int64_t present = std::ssize(gpus);
  if (!launch.granted_gpus || launch.granted_gpus->value * config.machines_covered(present) >= present)
    return {};
  gpus.resize(launch.granted_gpus->value);
  return {{GrantedGpus{launch.grant->key, launch.granted_gpus->value, present}, launch.granted_gpus->where}};
}

Findings sharing_findings(const PlanQuestion& question, const BoundConfig& config, const Evidence& evidence) {
  const int64_t gpus = std::ssize(evidence.gpus);
  if (evidence.assumed.run.mode != Mode::train || gpus == 0) return {};
  Findings findings;
  const Stated<int64_t> machines = config.machines();
  const int64_t repeats = machines.value / config.machines_covered(gpus);
  if (machines.value > 1) {
    findings.emplace_back(SeveralMachines{.machines = machines.value,
                                          .gpus = gpus * repeats,
                                          .batch = evidence.placement.total() * repeats,
                                          .is_one_planned = repeats > 1},
                          machines.where);
  }
  const Entries batches = config.entries(config.batch_setting());
  const bool is_key_unused =
      question.command != PlanCommand::solve && (question.sizes.batch || !question.sizes.chunks.empty());
  if (batches.empty() || gpus * repeats == 1 || is_key_unused) return findings;
  // DataParallel has one loader, whose batch is the total.
  const bool has_one_loader = evidence.assumed.run.options.parallel == Parallel::dp;
  if ((config.rule.is_batch_unclaimed && !has_one_loader) || config.rule.batch_divided_at)
    findings.emplace_back(UnclaimedBatch{config.config.key_of(*batches[0]), config.rule.batch_divided_at},
                          batches[0]->where);
  return findings;
}

Findings keep_to_one_gpu(const BoundConfig& config, std::vector<Gpu>& gpus) {
  const std::optional<OneGpu> one = one_gpu_of(config);
  if (!one || gpus.empty()) return {};
  Findings findings;
  const Location& where = one->entry->where;
  if (gpus.size() > 1) findings.emplace_back(TakesOneGpu{quoted_back(*one->entry), std::ssize(gpus)}, where);
  const std::string entry = one->number ? std::to_string(*one->number) : plain_text(one->entry->value);
  const auto taken = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
    return one->number && gpu.ordinal ? gpu.ordinal == one->number : gpu.entry == entry;
  });
  // Of cards that are only named, plan does not know the numbers.
  if (one->number && taken == gpus.end() && gpus[0].ordinal)
    findings.emplace_back(NoSuchGpu{{*one->number}, std::ssize(gpus)}, where);
  // A bare 1 may be a count or a number, so the smaller of the two GPUs has to do.
  const bool is_first = taken == gpus.end() ||
                        (!one->number && !config.has("gpu_list") && gpus[0].free_bytes <= taken->free_bytes);
  gpus = {is_first ? gpus[0] : *taken};
  return findings;
}

}  // namespace plan
