#pragma once

#include <list>

#include <memory>

#include "engines/cudnn_process.hpp"
#include "os/cache.hpp"
#include "os/python.hpp"

namespace plan {

// A cuDNN on this machine, which answers about absent cards from child processes that start when first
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
  // cuDNN keeps some of what it learns about the first card that it is asked about, and would answer wrongly
  // for a second. So each card has a process of its own.
  CudnnProcess& process_for(const std::string& device_description);
  Engines query(const std::string& device_description, const CudnnOperation& operation,
                Engines::Depth depth) {
    return process_for(device_description).query({device_description, operation, depth});
  }

  std::string path;
  // Changes whenever the file does, or the simulated cuBLASLt that its answers depend on.
  std::string identity;
  int version = 0;
  int cuda_version = 0;
  std::string trouble;

 private:
  Cudnn::Blas blas_;
  std::list<std::pair<std::string, CudnnProcess>> processes_;  // By the description of their card.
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
