#pragma once

#include "device/driver.hpp"
#include "device/layer_run.hpp"
#include "engines/cudnn.hpp"

namespace plan {

// A visible GPU with cuDNN and cuBLAS running on it. Lives in a child process; throws MachineError.
class LiveDevice {
 public:
  LiveDevice(int ordinal, const std::string& cudnn_path);

  Context& context() { return context_; }
  int cudnn_version() const { return cudnn_.version(); }
  std::string description()
      const;  // cuDNN's own, for asking about this card elsewhere. Empty before cuDNN 9.8.
  // What the context, the libraries and the kernels loaded so far take. Valid while no layer's tensors are
  // allocated.
  Bytes overhead_bytes() const;
  Bytes free_at_start_bytes() const { return free_at_start_; }

  Engines list(const CudnnOperation& operation, Engines::Depth depth);
  // Runs the layer in tensors of its own, leaving at least `spare_bytes` free, and drops the engines that do
  // not work. The first that does is timed, or with `timed` the first ten.
  Engines measure(const CudnnOperation& operation, bool timed, Bytes spare_bytes);
  // False when cuDNN does not support the engine.
  bool run(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers);

 private:
  struct Prepared {
    ConvolutionGraph graph;
    std::map<int, Descriptor> plans;  // By Engine::position.
  };
  struct Norm;

  Prepared& prepared(const CudnnOperation& operation);
  Descriptor plan(const CudnnOperation& operation, const Engine& engine);
  int launch_convolution(const Descriptor& plan, const LayerBuffers& buffers) const;
  int launch_norm(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers);
  int launch(const CudnnOperation& operation, const Engine& engine, const LayerBuffers& buffers);
  Engines list_norm(const CudnnOperation& operation) const;

  Driver driver_;
  Context context_;
  Bytes free_at_start_;
  Cudnn cudnn_;
  Library cublas_;
  Descriptor handle_;
  Descriptor cublas_handle_;
  std::map<std::string, Prepared> prepared_;
  Address norm_vectors_ = 0;
  Bytes norm_vector_bytes_ = 0;
};

}  // namespace plan
