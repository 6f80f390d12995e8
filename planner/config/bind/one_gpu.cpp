#include "config/bind/one_gpu.hpp"

#include "config/bind/kinds.hpp"

namespace plan {
namespace {

std::optional<OneGpu> said_by(const Entry& entry) {
  const std::string name = spelt_name(entry.key);
  const bool is_count = fits_any(spellings().gpu_counts, name);
  if (!is_count && !fits_any(spellings().gpu_numbers, name)) return std::nullopt;
  constexpr std::string_view kPrefix = "cuda:";
  const std::string text = lower(plain_text(entry.value));
  const bool has_prefix = text.starts_with(kPrefix);
  const std::optional<int64_t> number = to_integer(text.substr(has_prefix ? kPrefix.size() : 0));
  if (!number || *number < 0) return std::nullopt;
  if (has_prefix || entry.value.kind == Literal::Kind::list) return OneGpu{&entry, number};
  // `--gpu 1` may be a number, a count or a switch. It is one GPU in each case.
  if (is_count || name == "gpu") return *number <= 1 ? std::optional(OneGpu{&entry}) : std::nullopt;
  return OneGpu{&entry, number};
}

// A script's own list of GPUs is corrected instead. CUDA_VISIBLE_DEVICES cannot make it use more.
bool lists_gpus_itself(const BoundConfig& bound) {
  const Entries lists = bound.entries("gpu_list");
  if (!lists.empty()) return spelt_name(lists[0]->key) != "cuda_visible_devices";
  return bound.rule.settings.contains("gpu_list") || bound.rule.settings.contains("gpu_count");
}

}  // namespace

std::optional<OneGpu> one_gpu_of(const BoundConfig& config) {
  const Entries batches = config.entries(config.batch_setting());
  if (batches.empty() || !config.rule.recognised_by.empty() || !config.launch().launcher.empty() ||
      lists_gpus_itself(config) || config.has("chunks"))
    return std::nullopt;
  const Entries lists = config.entries("gpu_list");
  // The variable's numbers are the machine's, and it is corrected like any list.
  if (!lists.empty() && said_by(*lists[0])) return OneGpu{lists[0]};
  for (const Entry& entry : config.config.entries()) {
    if (config.config.command_reading(entry) != config.config.command_reading(*batches[0]) ||
        entry.is_variable || entry.role == Entry::Role::wrapper || stage_of(entry.key) > Stage::training)
      continue;
    if (const std::optional<OneGpu> said = said_by(entry)) return said;
  }
  return std::nullopt;
}

}  // namespace plan
