#include "workflow/resolve/allocator_settings.hpp"

#include "answer/findings/flags.hpp"
#include "answer/findings/machine.hpp"
#include "os/files.hpp"
#include "os/process.hpp"

namespace plan {
namespace {

// "a:1, b:[2:3,4:5]" has two.
std::vector<std::pair<std::string, std::string>> settings_in(const std::string& text) {
  std::vector<std::pair<std::string, std::string>> settings;
  bool is_in_list = false;
  for (const std::string& part : split(replace_all(text, " ", ""), ',')) {
    const size_t colon = std::min(part.find(':'), part.size());
    if (is_in_list) {
      settings.back().second += "," + part;
    } else if (!part.empty()) {
      settings.emplace_back(part.substr(0, colon), part.substr(std::min(colon + 1, part.size())));
    }
    is_in_list = (is_in_list || has_text(part, "[")) && !has_text(part, "]");
  }
  return settings;
}

// The older name comes first where both are set (c10/core/AllocatorConfig.cpp).
Findings apply_alloc_conf(Workload& workload, bool allocator_is_chosen) {
  const Behaviours& behaviours = workload.framework.behaviours;
  const bool has_old_name = !environment("PYTORCH_CUDA_ALLOC_CONF").empty();
  const char* variable = has_old_name ? "PYTORCH_CUDA_ALLOC_CONF" : "PYTORCH_ALLOC_CONF";
  Findings findings;
  if (!has_old_name && !behaviours.reads_alloc_conf) {
    if (!environment(variable).empty())
      findings.emplace_back(UnusedFlag{variable, UnusedFlag::Reason::older_variable_only});
    return findings;
  }
  for (const auto& [key, value] : settings_in(environment(variable))) {
    if (key.starts_with("pinned_") || (key == "backend" && value == "native"))
      continue;  // Nothing on the card.
    if (key != "expandable_segments") {
      findings.emplace_back(UnmodelledVariable{variable, key, value});
      continue;
    }
    const AllocatorKind kind = value == "True" ? AllocatorKind::expandable : AllocatorKind::standard;
    if (!behaviours.has_expandable_segments || (value != "True" && value != "False")) {
      findings.emplace_back(
          RefusedVariable{variable, value, workload.framework.name(), behaviours.has_expandable_segments});
    } else if (!allocator_is_chosen) {
      workload.options.allocator = kind;
    } else if (workload.options.allocator != kind) {
      findings.emplace_back(AllocatorOverruled{variable, value, workload.options.allocator});
    }
  }
  return findings;
}

// ":4096:8:16:2" is eight buffers of 4096 KiB and two of 16, which PyTorch takes as one
// (CublasHandlePool.cpp).
std::optional<Bytes> blas_workspace_bytes(const std::string& text) {
  const Strings parts = split(text, ':');
  if (parts.size() < 3 || parts.size() % 2 == 0 || !parts[0].empty()) return std::nullopt;
  Bytes bytes = 0;
  for (size_t i = 1; i < parts.size(); i += 2) {
    const int64_t size = to_integer(parts[i]).value_or(-1);
    const int64_t count = to_integer(parts[i + 1]).value_or(-1);
    if (std::min(size, count) < 0 || std::max(size, count) > limits::kSide || bytes > limits::kTensorBytes)
      return std::nullopt;
    bytes += size * count * kKiB;
  }
  return bytes;
}

}  // namespace

Findings apply_allocator_settings(Workload& workload, bool allocator_is_chosen) {
  if (workload.framework.family != Framework::Family::pytorch) return {};
  Findings findings = apply_alloc_conf(workload, allocator_is_chosen);
  const auto not_modelled = [&](const char* variable) {
    findings.emplace_back(UnmodelledVariable{.variable = variable, .value = environment(variable)});
  };
  Behaviours& behaviours = workload.framework.behaviours;
  if (const std::string text = environment("CUBLAS_WORKSPACE_CONFIG"); !text.empty()) {
    if (behaviours.blas_workspace) behaviours.blas_workspace_bytes = blas_workspace_bytes(text);
    if (!behaviours.blas_workspace_bytes) not_modelled("CUBLAS_WORKSPACE_CONFIG");
  }
  for (const char* variable : {"PYTORCH_NO_CUDA_MEMORY_CACHING", "CUBLASLT_WORKSPACE_SIZE",
                               "CUDNN_CONV_WSCAP_DBG", "TORCH_CUDNN_V8_API_DISABLED"}) {
    if (!has_item(Strings{"", "0"}, environment(variable))) not_modelled(variable);
  }
  return findings;
}

}  // namespace plan
