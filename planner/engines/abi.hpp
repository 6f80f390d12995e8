#pragma once

#include <cstddef>
#include <cstdint>

// The few constants and functions of the CUDA driver and cuDNN that plan uses. They are declared here so that
// it builds without a toolkit; tests/gpu_layer/abi_test.cpp holds every one against NVIDIA's headers.
namespace plan::abi {

using Handle = void*;
using DevicePointer = unsigned long long;

// X(our name, NVIDIA's name, value)
#define PLAN_NVIDIA_CONSTANTS(X)                                                       \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                         \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                                         \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                              \
  X(kClockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                    \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                    \
  X(kIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                                   \
  X(kComputeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)                                \
  X(kProhibited, CU_COMPUTEMODE_PROHIBITED, 2)                                         \
  X(kExclusive, CU_COMPUTEMODE_EXCLUSIVE_PROCESS, 3)                                   \
  X(kMemoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                       \
  X(kL2Size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                    \
  X(kThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                \
  X(kSharedPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)        \
  X(kFloat, CUDNN_DATA_FLOAT, 0)                                                       \
  X(kDouble, CUDNN_DATA_DOUBLE, 1)                                                     \
  X(kHalf, CUDNN_DATA_HALF, 2)                                                         \
  X(kBfloat16, CUDNN_DATA_BFLOAT16, 9)                                                 \
  X(kCrossCorrelation, CUDNN_CROSS_CORRELATION, 1)                                     \
  X(kHeuristicInstant, CUDNN_HEUR_MODE_INSTANT, 0)                                     \
  X(kHeuristicFallback, CUDNN_HEUR_MODE_FALLBACK, 2)                                   \
  X(kNoteTensorCore, CUDNN_NUMERICAL_NOTE_TENSOR_CORE, 0)                              \
  X(kNoteDownConvert, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, 1)                     \
  X(kNoteFourier, CUDNN_NUMERICAL_NOTE_FFT, 3)                                         \
  X(kNoteNondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 4)                   \
  X(kNormSpatial, CUDNN_BATCHNORM_SPATIAL, 1)                                          \
  X(kNormPersistent, CUDNN_BATCHNORM_SPATIAL_PERSISTENT, 2)                            \
  X(kNormOnly, CUDNN_BATCHNORM_OPS_BN, 0)                                              \
  X(kTypeHandle, CUDNN_TYPE_HANDLE, 0)                                                 \
  X(kTypeDataType, CUDNN_TYPE_DATA_TYPE, 1)                                            \
  X(kTypeInt64, CUDNN_TYPE_INT64, 3)                                                   \
  X(kTypeFloat, CUDNN_TYPE_FLOAT, 4)                                                   \
  X(kTypeDouble, CUDNN_TYPE_DOUBLE, 5)                                                 \
  X(kTypePointer, CUDNN_TYPE_VOID_PTR, 6)                                              \
  X(kTypeConvolutionMode, CUDNN_TYPE_CONVOLUTION_MODE, 7)                              \
  X(kTypeHeuristicMode, CUDNN_TYPE_HEUR_MODE, 8)                                       \
  X(kTypeNumericalNote, CUDNN_TYPE_NUMERICAL_NOTE, 11)                                 \
  X(kTypeDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR, 15)                                \
  X(kTypeChar, CUDNN_TYPE_CHAR, 24)                                                    \
  X(kConvolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, 1)                             \
  X(kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 2)                                       \
  X(kEngineConfig, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 3)                              \
  X(kHeuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                               \
  X(kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                 \
  X(kForward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)              \
  X(kWgrad, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, 11)        \
  X(kDgrad, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, 12)          \
  X(kGraph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                               \
  X(kVariantPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                           \
  X(kTensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR, 17)                                      \
  X(kDeviceProperties, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, 38)                        \
  X(kComputeType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, 100)                               \
  X(kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE, 101)                           \
  X(kDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, 102)                                 \
  X(kFilterStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 103)                        \
  X(kPostPaddings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 104)                          \
  X(kPrePaddings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 105)                            \
  X(kSpatialDims, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                            \
  X(kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE, 200)                                  \
  X(kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                      \
  X(kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS, 202)                            \
  X(kHeuristicsDevice, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, 204)                          \
  X(kConfigEngine, CUDNN_ATTR_ENGINECFG_ENGINE, 300)                                   \
  X(kConfigWorkspace, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, 303)                        \
  X(kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, 400)                                \
  X(kPlanConfig, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                         \
  X(kPlanWorkspace, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                     \
  X(kForwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                \
  X(kForwardBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                  \
  X(kForwardConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)      \
  X(kForwardFilter, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                   \
  X(kForwardInput, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                    \
  X(kForwardOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                   \
  X(kDgradAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, 706)                 \
  X(kDgradBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, 707)                   \
  X(kDgradConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, 708)       \
  X(kDgradFilter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, 709)                    \
  X(kDgradInput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, 710)                    \
  X(kDgradOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, 711)                   \
  X(kWgradAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, 712)               \
  X(kWgradBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, 713)                 \
  X(kWgradConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, 714)     \
  X(kWgradFilter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, 715)                 \
  X(kWgradInput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, 716)                   \
  X(kWgradOutput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, 717)                 \
  X(kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, 800)                               \
  X(kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS, 801)                              \
  X(kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 900)                           \
  X(kTensorDataType, CUDNN_ATTR_TENSOR_DATA_TYPE, 901)                                 \
  X(kTensorDimensions, CUDNN_ATTR_TENSOR_DIMENSIONS, 902)                              \
  X(kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES, 903)                                    \
  X(kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, 906)                                       \
  X(kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                \
  X(kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                        \
  X(kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 1003)                           \
  X(kEngineIndex, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1301)                                \
  X(kEngineNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, 1303)                              \
  X(kDeviceHandle, CUDNN_ATTR_DEVICEPROP_HANDLE, 2701)                                 \
  X(kDeviceJson, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, 2702)

// X(name, type). Enums are int, and opaque pointers are Handle.
#define PLAN_NVIDIA_FUNCTIONS(X)                                                                             \
  X(cuInit, int(unsigned))                                                                                   \
  X(cuDriverGetVersion, int(int*))                                                                           \
  X(cuGetErrorName, int(int, const char**))                                                                  \
  X(cuDeviceGetCount, int(int*))                                                                             \
  X(cuDeviceGet, int(int*, int))                                                                             \
  X(cuDeviceGetName, int(char*, int, int))                                                                   \
  X(cuDeviceGetUuid_v2, int(Handle, int))                                                                    \
  X(cuDeviceGetAttribute, int(int*, int, int))                                                               \
  X(cuDeviceTotalMem_v2, int(size_t*, int))                                                                  \
  X(cuDevicePrimaryCtxRetain, int(Handle*, int))                                                             \
  X(cuDevicePrimaryCtxRelease_v2, int(int))                                                                  \
  X(cuCtxSetCurrent, int(Handle))                                                                            \
  X(cuCtxSynchronize, int())                                                                                 \
  X(cuMemGetInfo_v2, int(size_t*, size_t*))                                                                  \
  X(cuMemAlloc_v2, int(DevicePointer*, size_t))                                                              \
  X(cuMemFree_v2, int(DevicePointer))                                                                        \
  X(cuMemsetD8_v2, int(DevicePointer, unsigned char, size_t))                                                \
  X(cuEventCreate, int(Handle*, unsigned))                                                                   \
  X(cuEventRecord, int(Handle, Handle))                                                                      \
  X(cuEventElapsedTime, int(float*, Handle, Handle))                                                         \
  X(cuEventDestroy_v2, int(Handle))                                                                          \
  X(cudnnGetVersion, size_t())                                                                               \
  X(cudnnGetCudartVersion, size_t())                                                                         \
  X(cudnnGetErrorString, const char*(int))                                                                   \
  X(cudnnCreate, int(Handle*))                                                                               \
  X(cudnnDestroy, int(Handle))                                                                               \
  X(cudnnBackendCreateDescriptor, int(int, Handle*))                                                         \
  X(cudnnBackendDestroyDescriptor, int(Handle))                                                              \
  X(cudnnBackendSetAttribute, int(Handle, int, int, int64_t, const void*))                                   \
  X(cudnnBackendGetAttribute, int(Handle, int, int, int64_t, int64_t*, void*))                               \
  X(cudnnBackendFinalize, int(Handle))                                                                       \
  X(cudnnBackendExecute, int(Handle, Handle, Handle))                                                        \
  X(cudnnCreateTensorDescriptor, int(Handle*))                                                               \
  X(cudnnDestroyTensorDescriptor, int(Handle))                                                               \
  X(cudnnSetTensorNdDescriptor, int(Handle, int, int, const int*, const int*))                               \
  X(cudnnDeriveBNTensorDescriptor, int(Handle, Handle, int))                                                 \
  X(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize,                                                \
    int(Handle, int, int, Handle, Handle, Handle, Handle, Handle, size_t*))                                  \
  X(cudnnGetBatchNormalizationBackwardExWorkspaceSize,                                                       \
    int(Handle, int, int, Handle, Handle, Handle, Handle, Handle, Handle, Handle, size_t*))                  \
  X(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, int(Handle, int, int, Handle, Handle, size_t*))    \
  X(cudnnBatchNormalizationForwardTrainingEx,                                                                \
    int(Handle, int, int, const void*, const void*, Handle, const void*, Handle, const void*, Handle, void*, \
        Handle, const void*, const void*, double, void*, void*, double, void*, void*, Handle, void*, size_t, \
        void*, size_t))                                                                                      \
  X(cudnnBatchNormalizationBackwardEx,                                                                       \
    int(Handle, int, int, const void*, const void*, const void*, const void*, Handle, const void*, Handle,   \
        const void*, Handle, const void*, Handle, void*, Handle, void*, Handle, const void*, const void*,    \
        void*, void*, double, const void*, const void*, Handle, void*, size_t, void*, size_t))

template <class Type>
struct Symbol {
  const char* name;
};

#define PLAN_DECLARE_CONSTANT(name, nvidia_name, value) inline constexpr int name = value;
#define PLAN_DECLARE_FUNCTION(name, ...) inline constexpr Symbol<__VA_ARGS__> name{#name};
PLAN_NVIDIA_CONSTANTS(PLAN_DECLARE_CONSTANT)
PLAN_NVIDIA_FUNCTIONS(PLAN_DECLARE_FUNCTION)

// Optional, from NVML and cuBLAS.
struct NvmlMemory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};
PLAN_DECLARE_FUNCTION(nvmlInit_v2, int())
PLAN_DECLARE_FUNCTION(nvmlDeviceGetHandleByUUID, int(const char*, Handle*))
PLAN_DECLARE_FUNCTION(nvmlDeviceGetMemoryInfo, int(Handle, NvmlMemory*))
PLAN_DECLARE_FUNCTION(cublasCreate_v2, int(Handle*))
PLAN_DECLARE_FUNCTION(cublasDestroy_v2, int(Handle))

}  // namespace plan::abi
