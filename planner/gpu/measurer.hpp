#pragma once

#include <memory>

#include "base/process.hpp"
#include "gpu/engines.hpp"
#include "gpu/layer_run.hpp"

namespace plan {

// A LiveDevice in a child process.
class Measurer {
 public:
  Measurer(int gpu_ordinal, std::string cudnn);  // Throws MachineError when cuDNN does not start on this GPU.

  // Throws DeviceFault.
  Engines ask(const CudnnOperation& operation, Engines::Depth depth, Bytes spare_bytes);
  void stop() { child_.reset(); }  // Frees the card until the next question.

  const int ordinal;
  const std::string cudnn_path;
  std::string description;
  Bytes overhead_bytes = 0;  // The most that the context and libraries have taken so far.

 private:
  void start();
  std::unique_ptr<Child> child_;
};

}  // namespace plan
