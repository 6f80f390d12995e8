#include "solve/remembered.hpp"

namespace plan {

std::string cache_key(const Workload& workload) {
  std::string key =
      strf("{} {} {}", workload.framework.name(),
           workload.framework.behaviours.blas_workspace_bytes.value_or(-1), name_of(workload.mode));
  for (const RunOption& option : run_option_table()) key += " " + option.print(workload.options);
  for (const auto& [name, value] : workload.model.parameters)
    key += strf(" {}={}", name, parameter_text(value));
  return digest_of(key);  // A list of blocks can be long.
}

std::string Remembered::key_of(const GpuShare& share, const std::string& question) const {
  std::string key = strf("{} {}/{} {} {:d} {}", workload_key_, share.chunk, share.total, share.gpus,
                         share.first, format_size(share.image.value_or(Size())));
  for (const Size input : share.inputs) key += strf(" {}", format_size(input));
  return strf("{} {}", key, question);
}

std::optional<Remembered::Numbers> Remembered::find(const std::string& key) const {
  const std::optional<std::string> text = job_.earlier_searches->find(key);
  if (!text) return std::nullopt;
  Numbers numbers;
  for (const std::string& word : split(*text, ' ')) numbers.push_back(to_integer(word).value_or(0));
  return numbers;
}

Remembered::Numbers Remembered::about(const GpuShare& share, const std::string& question,
                                      const std::function<Numbers()>& work_out) const {
  if (job_.earlier_searches == nullptr) return work_out();
  const std::string key = key_of(share, question);
  if (auto known = find(key)) return *known;
  Numbers numbers = work_out();
  job_.earlier_searches->store(key, join(numbers, " "));
  return numbers;
}

Remembered::Numbers Remembered::about_replays(const Gpu& gpu, const GpuShare& share,
                                              const std::string& question,
                                              const std::function<Numbers()>& work_out) const {
  const std::string engines = gpu.ordinal ? "" : job_.engines(gpu).identity();
  if (job_.earlier_searches == nullptr || engines.empty()) return work_out();
  const Budget budget = budget_for(job_, gpu, share);
  const std::string key =
      key_of(share, strf("{} {} {} {} {} {}", budget.capacity(0), budget.margin_bytes, budget.outside_bytes,
                         static_cast<int>(budget.when_full), question, engines));
  if (auto known = find(key)) return *known;
  Numbers numbers = work_out();
  // If cuDNN failed on the way, formulas answered in its place, and the result is not cuDNN's to keep.
  if (job_.engines(gpu).identity() == engines) job_.earlier_searches->store(key, join(numbers, " "));
  return numbers;
}

}  // namespace plan
