#pragma once

#include "solve/job.hpp"

namespace plan {

// Everything about a workload but its description, for which the cache of searches is kept.
std::string cache_key(const Workload& workload);

// What was worked out about a job's shares before, in this run or an earlier one.
class Remembered {
 public:
  using Numbers = std::vector<int64_t>;

  explicit Remembered(const Job& job) : job_(job), workload_key_(cache_key(job.workload)) {}

  // What `work_out` gives. `question` names all that this depends on, besides the workload and the share.
  Numbers about(const GpuShare& share, const std::string& question,
                const std::function<Numbers()>& work_out) const;
  // The same where it also depends on the GPU's engines and budget. Only repeatable answers are kept.
  Numbers about_replays(const Gpu& gpu, const GpuShare& share, const std::string& question,
                        const std::function<Numbers()>& work_out) const;

 private:
  std::string key_of(const GpuShare& share, const std::string& question) const;
  std::optional<Numbers> find(const std::string& key) const;

  const Job& job_;
  std::string workload_key_;
};

}  // namespace plan
