// Takes cuBLASLt's place while cuDNN is asked about a card that is absent.
//
// cuDNN ranks engines that end in a matrix product (1x1 convolutions, non-fused Winograd, FFT) like any
// other, but then drops each one for which cuBLASLt has no handle, and the real library gives none without a
// device. This one says yes to every product, with no workspace of its own, so those engines keep their rank
// and report cuDNN's share. It computes nothing, and is never loaded in a process that touches a GPU.
#include <cstddef>

namespace {

constexpr int kSuccess = 0;
constexpr int kNotInitialized = 1;
constexpr size_t kHeuristicResultBytes =
    96;  // cublasLtMatmulHeuristicResult_t; all zeros is a usable algorithm.

int make_handle(void** handle) {
  static long nothing[64];  // Built without the standard library.
  *handle = static_cast<void*>(nothing);
  return kSuccess;
}

}  // namespace

extern "C" {

// Set to behave as the real library does without a device.
int plan_shim_refuses = 0;

// Set to the CUDA release that cuDNN was built for, as in 12090. cuBLAS is numbered after its CUDA release.
int plan_shim_cuda_version = 0;

int cublasLtGetProperty(int which, int* value) {
  constexpr int kMajor = 0;  // libraryPropertyType; the patch level follows these two.
  constexpr int kMinor = 1;
  *value = which == kMajor   ? plan_shim_cuda_version / 1000
           : which == kMinor ? plan_shim_cuda_version % 1000 / 10
                             : 0;
  return kSuccess;
}

// Major * 10000 + minor * 100 + patch.
size_t cublasLtGetVersion() { return static_cast<size_t>(plan_shim_cuda_version) * 10; }

int cublasLtCreate(void** handle) { return plan_shim_refuses != 0 ? kNotInitialized : make_handle(handle); }
int cublasLtMatmulDescCreate(void** description) { return make_handle(description); }
int cublasLtMatmulPreferenceCreate(void** preference) { return make_handle(preference); }
int cublasLtMatrixLayoutCreate(void** layout) { return make_handle(layout); }
int cublasLtMatrixTransformDescCreate(void** description) { return make_handle(description); }

int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/,
                                   void* /*c*/, void* /*d*/, void* /*preference*/, int /*wanted*/,
                                   volatile char* results, int* count) {
  for (size_t i = 0; i < kHeuristicResultBytes; ++i) results[i] = 0;
  *count = 1;
  return kSuccess;
}

#define PLAN_ACCEPT(name) \
  int cublasLt##name() { return kSuccess; }
PLAN_ACCEPT(Destroy)
PLAN_ACCEPT(MatmulDescDestroy)
PLAN_ACCEPT(MatmulDescInit_internal)
PLAN_ACCEPT(MatmulDescSetAttribute)
PLAN_ACCEPT(MatmulPreferenceDestroy)
PLAN_ACCEPT(MatmulPreferenceInit_internal)
PLAN_ACCEPT(MatmulPreferenceSetAttribute)
PLAN_ACCEPT(MatrixLayoutDestroy)
PLAN_ACCEPT(MatrixLayoutInit_internal)
PLAN_ACCEPT(MatrixLayoutSetAttribute)
PLAN_ACCEPT(MatrixTransformDescDestroy)
PLAN_ACCEPT(MatrixTransformDescInit_internal)
PLAN_ACCEPT(MatrixTransformDescSetAttribute)
}
