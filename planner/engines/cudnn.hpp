#pragma once

#include <memory>

#include "engines/engines.hpp"
#include "engines/library.hpp"

namespace plan {

// A descriptor that cuDNN refused. For an engine this only means "not supported".
class CudnnRefusal : public MachineError {
 public:
  using MachineError::MachineError;
};

using Descriptor = std::shared_ptr<void>;

// One build of cuDNN. Two cannot share a process, and one may abort it, so this lives in a child.
class Cudnn {
 public:
  // Which cuBLASLt it gets; carried/simulated_card/blas.cpp says why there is a simulated one.
  enum class Blas { real, simulated, refusing };

  Cudnn(const std::string& path, Blas blas);

  int version() const;
  int cuda_version() const;
  // A library of the same CUDA release, from beside cuDNN or else from the system: "cublas", "nvrtc".
  Library companion(const std::string& name) const;

  struct Attribute {
    int name;
    int type;
    int64_t count;
    const void* values;
  };
  Descriptor create(int type) const;
  Descriptor make(int type, const std::vector<Attribute>& attributes) const;  // Set and finalized.
  std::optional<int64_t> integer(const Descriptor& descriptor, int attribute) const;
  void check(int status, const char* call) const;

  Library library;

 private:
  std::string folder_;
};

int cudnn_data_type(DType dtype);

// Whom cuDNN answers for: a live handle, or the description of a card that is absent.
struct CudnnTarget {
  abi::Handle handle = nullptr;
  Descriptor device;
};
CudnnTarget absent_device(const Cudnn& cudnn, const std::string& description);

// A convolution as PyTorch describes it to cuDNN, with the engines that PyTorch would accept for it.
class ConvolutionGraph {
 public:
  static constexpr std::array<int64_t, 3> kTensorIds = {'x', 'w', 'y'};

  ConvolutionGraph(const Cudnn& cudnn, const CudnnTarget& target, const CudnnOperation& operation,
                   Engines::Depth depth);

  const Engines& engines() const { return engines_; }
  Descriptor plan(
      const Engine& engine) const;  // Null where the engine turns out to be unsupported. Needs a handle.

 private:
  void describe();
  void rank(int mode, int64_t most);
  Descriptor plan_for(const Descriptor& config) const;

  const Cudnn& cudnn_;
  CudnnTarget target_;
  CudnnOperation operation_;
  std::vector<Descriptor> parts_;
  Descriptor graph_;
  std::vector<Descriptor> configs_;  // By Engine::position.
  Engines engines_;
};

}  // namespace plan
