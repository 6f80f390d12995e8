#pragma once

#include <memory>

#include "device/layer_run.hpp"
#include "engines/engines.hpp"
#include "os/process.hpp"

namespace plan {

// A LiveDevice in a child process.
class Measurer {
 public:
  Measurer(int gpu_ordinal, std::string cudnn);  // Throws MachineError when cuDNN does not start on this GPU.

  // Throws DeviceFault.
  Engines ask(const CudnnOperation& operation, Engines::Depth depth, Bytes spare_bytes);
  void stop() { child_.reset(); }  // Frees the card until the next question.
  // The part of the overhead that comes back when the child ends, which it starts afresh to see.
  Bytes own_overhead_bytes();

  const int ordinal;
  const std::string cudnn_path;
  std::string description;
  // What has gone since the child started: to the context and the libraries, or to another process.
  Bytes overhead_bytes = 0;

 private:
  void start();
  std::unique_ptr<Child> child_;
  Bytes free_at_start_bytes_ = 0;
};

}  // namespace plan
