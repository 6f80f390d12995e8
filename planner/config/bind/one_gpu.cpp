#include "config/bind/one_gpu.hpp"

#include "config/bind/spellings.hpp"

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

bool has_launcher(const Config& config, const Entry& entry) {
  const ShellCommand* command = config.command_of(entry);
  const auto is_launcher = [](const std::string& word) { return spellings().launchers.contains(word); };
  return command != nullptr && std::ranges::any_of(command->words, is_launcher);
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
  if (batches.empty() || !config.rule.recognised_by.empty() || has_launcher(config.config, *batches[0]) ||
      lists_gpus_itself(config) || config.has("chunks"))
    return std::nullopt;
  const Entries lists = config.entries("gpu_list");
  // The variable's numbers are the machine's, and it is corrected like any list.
  if (!lists.empty() && said_by(*lists[0])) return OneGpu{lists[0]};
  for (const Entry& entry : config.config.entries()) {
    if (entry.command != batches[0]->command || entry.is_variable || stage_of(entry.key) > Stage::training)
      continue;
    if (const std::optional<OneGpu> said = said_by(entry)) return said;
  }
  return std::nullopt;
}

}  // namespace plan
