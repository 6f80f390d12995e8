#pragma once

#include <deque>
#include <map>

#include <memory>

#include "base/cache.hpp"
#include "base/process.hpp"
#include "base/python.hpp"
#include "gpu/cudnn.hpp"

namespace plan {

// A cuDNN on this machine, which answers about absent cards from a child process that starts when first
// needed.
class CudnnBuild {
 public:
  explicit CudnnBuild(std::string library_path, Cudnn::Blas blas = Cudnn::Blas::simulated);

  // Learns the versions, from `probes` or by trying the library. If that fails, `trouble` says why.
  void identify(Cache& probes);
  bool recall(const Cache& probes);  // The first of those alone. True if the versions are known.
  // Why it cannot serve this card; empty when it can. A build that does not know a card answers anyway,
  // wrongly.
  std::string objection(const Card& card, bool present) const;
  // Starts it without waiting. Loading cuDNN and its first answer take a tenth of a second, so it is also
  // asked about `operation`, and the answer is dropped.
  void warm_up(const std::string& device_description, const CudnnOperation& operation, Engines::Depth depth);
  // Lets it work on a query while this process does something else.
  void ask_ahead(const std::string& device_description, const CudnnOperation& operation,
                 Engines::Depth depth);
  // Throws MachineError.
  Engines query(const std::string& device_description, const CudnnOperation& operation, Engines::Depth depth);

  std::string path;
  // Changes whenever the file does, or the simulated cuBLASLt that its answers depend on.
  std::string identity;
  int version = 0;
  int cuda_version = 0;
  std::string trouble;

 private:
  bool is_running() const { return child_ != nullptr && !child_->is_inherited(); }
  void launch();
  void await_versions();
  void collect_replies(const std::string& wanted);
  Cudnn::Blas blas_;
  std::unique_ptr<Child> child_;
  bool owes_versions_ = false;
  std::deque<std::string> unanswered_;          // Requests that were sent ahead, in order.
  std::map<std::string, std::string> replies_;  // To those, until they are wanted.
};

std::string format_cudnn_version(int version);
// The first and the last release that answer for this card when it is absent.
std::pair<int, int> askable_cudnn_versions(const Card& card);

// The builds in the order they are preferred: the user's Python environment, the system, then plan's own.
class CudnnBuilds {
 public:
  // `requested` is --cudnn: a library, a folder, "none", or empty to search.
  CudnnBuilds(std::string requested, PythonEnvironment& python, bool use_cache);

  // Calls `accept` on each build that can serve the card until one is accepted. It may throw MachineError to
  // say why not. Gives that build, or null with the reasons in `why_not`.
  CudnnBuild* first(const Card& card, bool present, const std::function<void(CudnnBuild&)>& accept,
                    std::string& why_not);
  // The one that will probably answer for this card when it is absent, as far as is known without trying any.
  CudnnBuild* likeliest(const Card& card);

 private:
  void search();

  std::string requested_;
  PythonEnvironment& python_;
  Cache probes_;
  bool searched_ = false;
  std::vector<std::unique_ptr<CudnnBuild>> builds_;
};

}  // namespace plan
