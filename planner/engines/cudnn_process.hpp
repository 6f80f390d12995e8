#pragma once

#include <deque>
#include <map>

#include "engines/cudnn.hpp"
#include "os/process.hpp"

namespace plan {

struct CudnnQuery {
  const std::string& device_description;
  const CudnnOperation& operation;
  Engines::Depth depth;
};

// A child process that has loaded one cuDNN, and answers about an absent card. It starts when it is first
// needed, and again after a crash or in a forked copy of this process.
class CudnnProcess {
 public:
  CudnnProcess(std::string library_path, Cudnn::Blas blas) : path_(std::move(library_path)), blas_(blas) {}

  bool is_running() const { return child_ != nullptr && !child_->is_inherited(); }
  // Lets it work on a query while this process does something else.
  void ask_ahead(const CudnnQuery& query);

  // These throw MachineError.
  std::pair<int, int> versions();  // Of cuDNN, and of the CUDA that it was built for.
  Engines query(const CudnnQuery& query);

 private:
  void launch();
  void collect_replies(const std::string& wanted);

  std::string path_;
  Cudnn::Blas blas_;
  std::unique_ptr<Child> child_;
  std::optional<std::pair<int, int>> versions_;  // Its first line.
  std::deque<std::string> unanswered_;           // Requests that were sent ahead, in order.
  std::map<std::string, std::string> replies_;   // To those, until they are wanted.
};

}  // namespace plan
