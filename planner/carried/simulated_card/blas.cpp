// cuBLAS and cuBLASLt, whose workspace PyTorch allocates itself.
//
// cuDNN ranks engines that end in a matrix product (1x1 convolutions, non-fused Winograd, FFT) like any
// other, but then drops each one for which cuBLASLt has no handle, and the real library gives none without a
// device. This one says yes to every product, with no workspace of its own, so those engines keep their rank
// and report cuDNN's share. plan also loads it under cuBLASLt's name when it asks cuDNN about a card that is
// absent.
#include "carried/simulated_card/cards.hpp"

namespace plan::simulated {
namespace {

bool refuses_handles = false;

}  // namespace

// Makes it behave as the real library does without a device.
PLAN_EXPORTED void plan_refuse_blas_handles() { refuses_handles = true; }

int cublasLtCreate(Handle* handle) { return refuses_handles ? kBlasNotInitialized : new_handle(handle); }

// cuBLAS is numbered after its CUDA release, and cuDNN expects the one that it was built for.
int cublasLtGetProperty(int which, int* value) {
  const int version = cudnn_cuda_version();
  *value = which == kMajorVersion ? version / 1000 : which == kMinorVersion ? version % 1000 / 10 : 0;
  return kSuccess;
}

// Major * 10000 + minor * 100 + patch.
size_t cublasLtGetVersion() { return static_cast<size_t>(cudnn_cuda_version()) * 10; }

// A result of all zeros is a usable algorithm.
int cublasLtMatmulAlgoGetHeuristic(Handle, Handle, Handle, Handle, Handle, Handle, Handle, int,
                                   Handle results, int* count) {
  std::memset(results, 0, kHeuristicResultBytes);
  *count = 1;
  return kSuccess;
}

int cublasGetMathMode(Handle /*handle*/, int* mode) {
  *mode = 0;
  return kSuccess;
}

int cublasGetPointerMode_v2(Handle handle, int* mode) { return cublasGetMathMode(handle, mode); }

}  // namespace plan::simulated
