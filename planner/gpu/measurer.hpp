#pragma once

#include <memory>

#include "base/process.hpp"
#include "gpu/engines.hpp"

namespace plan {

// cuDNN crashed, hung or left the device in error while it worked on one layer.
class DeviceFault : public MachineError {
 public:
  DeviceFault(const std::string& what_happened, std::string problem_key, std::string layer_name = "")
      : MachineError(what_happened), problem(std::move(problem_key)), layer(std::move(layer_name)) {}
  std::string problem;
  std::string layer;  // Filled in by whoever knows it.
};

// A LiveDevice in a child process.
class Measurer {
 public:
  Measurer(int gpu_ordinal, std::string cudnn);  // Throws MachineError when cuDNN does not start on this GPU.

  // Throws DeviceFault.
  Engines ask(const Problem& problem, Engines::Depth depth, Bytes spare_bytes);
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
