#pragma once

#include <cstddef>
#include <cstdint>

#include "engines/abi.hpp"

// Every call of NVIDIA's that the simulated card takes over. They are declared here so that it builds without
// a toolkit; tests/gpu_layer/abi_test.cpp holds them against the headers of CUDA 12 and 13.
namespace plan::simulated {

using abi::DevicePointer;
using abi::Handle;

struct NcclId {
  char bytes[128];
};

// X(our name, NVIDIA's name, value)
#define PLAN_SIMULATED_CONSTANTS(X)                                                 \
  X(kSuccess, cudaSuccess, 0)                                                       \
  X(kNoMemory, cudaErrorMemoryAllocation, 2)                                        \
  X(kNoDevice, cudaErrorNoDevice, 100)                                              \
  X(kInvalidDevice, cudaErrorInvalidDevice, 101)                                    \
  X(kNotSupported, CUDA_ERROR_NOT_SUPPORTED, 801)                                   \
  X(kHostMemory, cudaMemoryTypeHost, 1)                                             \
  X(kDeviceMemory, cudaMemoryTypeDevice, 2)                                         \
  X(kThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock, 1)                             \
  X(kGridX, cudaDevAttrMaxGridDimX, 5)                                              \
  X(kGridY, cudaDevAttrMaxGridDimY, 6)                                              \
  X(kGridZ, cudaDevAttrMaxGridDimZ, 7)                                              \
  X(kUsualSharedPerBlock, cudaDevAttrMaxSharedMemoryPerBlock, 8)                    \
  X(kWarpSize, cudaDevAttrWarpSize, 10)                                             \
  X(kSharedPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81)      \
  X(kPlanDevice, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, 407)                         \
  X(kEngineGraph, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 1300)                          \
  X(kEngineDevice, CUDNN_ATTR_ENGINE_DEVICEPROP, 1307)                              \
  X(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                     \
  X(kFunctionThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                   \
  X(kFunctionRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                              \
  X(kPointerOnDevice, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                       \
  X(kNvmlInvalid, NVML_ERROR_INVALID_ARGUMENT, 2)                                   \
  X(kNvmlNotSupported, NVML_ERROR_NOT_SUPPORTED, 3)                                 \
  X(kNvmlNotFound, NVML_ERROR_NOT_FOUND, 6)                                         \
  X(kNvmlFreeAt, offsetof(nvmlMemory_t, free), 8)                                   \
  X(kNvmlUsedAt, offsetof(nvmlMemory_t, used), 16)                                  \
  X(kNvml2TotalAt, offsetof(nvmlMemory_v2_t, total), 8)                             \
  X(kNvml2ReservedAt, offsetof(nvmlMemory_v2_t, reserved), 16)                      \
  X(kNvml2FreeAt, offsetof(nvmlMemory_v2_t, free), 24)                              \
  X(kNvml2UsedAt, offsetof(nvmlMemory_v2_t, used), 32)                              \
  X(kNvmlUtilizationBytes, sizeof(nvmlUtilization_t), 8)                            \
  X(kUuidAt, offsetof(cudaDeviceProp, uuid), 256)                                   \
  X(kBlasNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED, 1)                          \
  X(kMajorVersion, MAJOR_VERSION, 0)                                                \
  X(kMinorVersion, MINOR_VERSION, 1)                                                \
  X(kHeuristicResultBytes, sizeof(cublasLtMatmulHeuristicResult_t), 96)             \
  X(kFunctionAttributesBytes, sizeof(cudaFuncAttributes), 144)                      \
  X(kFunctionThreadsAt, offsetof(cudaFuncAttributes, maxThreadsPerBlock), 24)       \
  X(kFunctionRegistersAt, offsetof(cudaFuncAttributes, numRegs), 28)                \
  X(kFunctionPtxAt, offsetof(cudaFuncAttributes, ptxVersion), 32)                   \
  X(kFunctionBinaryAt, offsetof(cudaFuncAttributes, binaryVersion), 36)             \
  X(kFunctionSharedAt, offsetof(cudaFuncAttributes, maxDynamicSharedSizeBytes), 44) \
  X(kPointerDeviceAt, offsetof(cudaPointerAttributes, device), 4)                   \
  X(kPointerOnDeviceAt, offsetof(cudaPointerAttributes, devicePointer), 8)          \
  X(kPointerOnHostAt, offsetof(cudaPointerAttributes, hostPointer), 16)             \
  X(kAllocationDeviceAt, offsetof(CUmemAllocationProp, location) + offsetof(CUmemLocation, id), 12)

// The fields of cudaDeviceProp that are filled in, after the name with which it starts.
// X(field, type, offset in CUDA 12, offset in CUDA 13, value)
#define PLAN_DEVICE_PROPERTIES(X)                                                           \
  X(totalGlobalMem, size_t, 288, 288, card.total_bytes)                                     \
  X(sharedMemPerBlock, size_t, 296, 296, card.attribute(kUsualSharedPerBlock))              \
  X(regsPerBlock, int, 304, 304, card.stated("regsPerBlock"))                               \
  X(warpSize, int, 308, 308, card.attribute(kWarpSize))                                     \
  X(maxThreadsPerBlock, int, 320, 320, card.attribute(kThreadsPerBlock))                    \
  X(maxThreadsDim[0], int, 324, 324, card.attribute(kThreadsPerBlock))                      \
  X(maxThreadsDim[1], int, 328, 328, card.attribute(kThreadsPerBlock))                      \
  X(maxThreadsDim[2], int, 332, 332, 64)                                                    \
  X(maxGridSize[0], int, 336, 336, card.attribute(kGridX))                                  \
  X(maxGridSize[1], int, 340, 340, card.attribute(kGridY))                                  \
  X(maxGridSize[2], int, 344, 344, card.attribute(kGridZ))                                  \
  X(major, int, 360, 360, card.attribute(abi::kCapabilityMajor))                            \
  X(minor, int, 364, 364, card.attribute(abi::kCapabilityMinor))                            \
  X(textureAlignment, size_t, 368, 368, 512)                                                \
  X(multiProcessorCount, int, 388, 384, card.attribute(abi::kMultiprocessors))              \
  X(pciBusID, int, 584, 568, card.number)                                                   \
  X(unifiedAddressing, int, 604, 588, 1)                                                    \
  X(l2CacheSize, int, 616, 596, card.attribute(abi::kL2Size))                               \
  X(maxThreadsPerMultiProcessor, int, 624, 604, card.stated("maxThreadsPerSM"))             \
  X(sharedMemPerMultiprocessor, size_t, 640, 624, card.attribute(kSharedPerMultiprocessor)) \
  X(regsPerMultiprocessor, int, 648, 632, card.stated("maxRegistersPerSM"))                 \
  X(cooperativeLaunch, int, 688, 668, 1)                                                    \
  X(sharedMemPerBlockOptin, size_t, 696, 672, card.attribute(abi::kSharedPerBlock))         \
  X(maxBlocksPerMultiProcessor, int, 712, 688, card.stated("maxCtasPerSM"))
inline constexpr size_t kPropertiesBytesInCuda12 = 1032;
inline constexpr size_t kPropertiesBytesInCuda13 = 1008;
inline constexpr size_t kDeviceNameBytes = 256;

// Calls that give an answer. X(name, type). Enums are int, and pointers to NVIDIA's types are Handle.
#define PLAN_ANSWERED_CALLS(X)                                                                             \
  X(cudaGetDeviceCount, int(int*))                                                                         \
  X(cudaGetDevice, int(int*))                                                                              \
  X(cudaSetDevice, int(int))                                                                               \
  X(cudaDriverGetVersion, int(int*))                                                                       \
  X(cudaGetLastError, int())                                                                               \
  X(cudaPeekAtLastError, int())                                                                            \
  X(cudaGetDeviceProperties, int(Handle, int))                                                             \
  X(cudaDeviceGetAttribute, int(int*, int, int))                                                           \
  X(cudaDeviceGetPCIBusId, int(char*, int, int))                                                           \
  X(cudaDeviceCanAccessPeer, int(int*, int, int))                                                          \
  X(cudaDeviceGetStreamPriorityRange, int(int*, int*))                                                     \
  X(cudaFuncGetAttributes, int(Handle, const void*))                                                       \
  X(cudaOccupancyMaxActiveBlocksPerMultiprocessor, int(int*, const void*, int, size_t))                    \
  X(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int(int*, const void*, int, size_t, unsigned)) \
  X(cudaMemGetInfo, int(size_t*, size_t*))                                                                 \
  X(cudaMalloc, int(void**, size_t))                                                                       \
  X(cudaFree, int(void*))                                                                                  \
  X(cudaHostAlloc, int(void**, size_t, unsigned))                                                          \
  X(cudaMallocHost, int(void**, size_t))                                                                   \
  X(cudaFreeHost, int(void*))                                                                              \
  X(cudaHostGetDevicePointer, int(void**, void*, unsigned))                                                \
  X(cudaMemcpy, int(void*, const void*, size_t, int))                                                      \
  X(cudaMemcpyAsync, int(void*, const void*, size_t, int, Handle))                                         \
  X(cudaPointerGetAttributes, int(Handle, const void*))                                                    \
  X(cudaStreamCreate, int(Handle*))                                                                        \
  X(cudaStreamCreateWithFlags, int(Handle*, unsigned))                                                     \
  X(cudaStreamCreateWithPriority, int(Handle*, unsigned, int))                                             \
  X(cudaStreamGetPriority, int(Handle, int*))                                                              \
  X(cudaStreamIsCapturing, int(Handle, int*))                                                              \
  X(cudaLaunchHostFunc, int(Handle, Handle, void*))                                                        \
  X(cudaEventCreate, int(Handle*))                                                                         \
  X(cudaEventCreateWithFlags, int(Handle*, unsigned))                                                      \
  X(cudaEventElapsedTime, int(float*, Handle, Handle))                                                     \
  X(cudaGetDriverEntryPointByVersion, int(const char*, void**, unsigned, unsigned long long, int*))        \
  X(cuDriverGetVersion, int(int*))                                                                         \
  X(cuInit, int(unsigned))                                                                                 \
  X(cuGetErrorString, int(int, const char**))                                                              \
  X(cuGetErrorName, int(int, const char**))                                                                \
  X(cuKernelGetAttribute, int(int*, int, Handle, int))                                                     \
  X(cuGetExportTable, int(const void**, const void*))                                                      \
  X(cuDeviceGetCount, int(int*))                                                                           \
  X(cuDeviceGet, int(int*, int))                                                                           \
  X(cuDeviceGetName, int(char*, int, int))                                                                 \
  X(cuDeviceGetAttribute, int(int*, int, int))                                                             \
  X(cuDeviceTotalMem_v2, int(size_t*, int))                                                                \
  X(cuDevicePrimaryCtxGetState, int(int, unsigned*, int*))                                                 \
  X(cuDevicePrimaryCtxRetain, int(Handle*, int))                                                           \
  X(cuCtxGetCurrent, int(Handle*))                                                                         \
  X(cuMemGetInfo_v2, int(size_t*, size_t*))                                                                \
  X(cuMemGetAllocationGranularity, int(size_t*, const void*, int))                                         \
  X(cuMemAddressReserve, int(DevicePointer*, size_t, size_t, DevicePointer, unsigned long long))           \
  X(cuMemCreate, int(DevicePointer*, size_t, const void*, unsigned long long))                             \
  X(cuMemRelease, int(DevicePointer))                                                                      \
  X(cuModuleLoadData, int(Handle*, const void*))                                                           \
  X(cuModuleGetFunction, int(Handle*, Handle, const char*))                                                \
  X(cuModuleLoad, int(Handle*, const char*))                                                               \
  X(cuFuncGetAttribute, int(int*, int, Handle))                                                            \
  X(cuPointerGetAttribute, int(void*, int, DevicePointer))                                                 \
  X(cuCtxGetLimit, int(size_t*, int))                                                                      \
  X(nvmlErrorString, const char*(int))                                                                     \
  X(nvmlSystemGetDriverVersion, int(char*, unsigned))                                                      \
  X(nvmlSystemGetCudaDriverVersion, int(int*))                                                             \
  X(nvmlDeviceGetHandleByIndex_v2, int(unsigned, Handle*))                                                 \
  X(nvmlDeviceGetIndex, int(Handle, unsigned*))                                                            \
  X(nvmlDeviceGetName, int(Handle, char*, unsigned))                                                       \
  X(nvmlDeviceGetUUID, int(Handle, char*, unsigned))                                                       \
  X(nvmlDeviceGetCudaComputeCapability, int(Handle, int*, int*))                                           \
  X(nvmlDeviceGetMemoryInfo, int(Handle, Handle))                                                          \
  X(nvmlDeviceGetMemoryInfo_v2, int(Handle, Handle))                                                       \
  X(nvmlDeviceGetUtilizationRates, int(Handle, Handle))                                                    \
  X(nvmlDeviceGetTemperature, int(Handle, int, unsigned*))                                                 \
  X(nvmlDeviceGetClockInfo, int(Handle, int, unsigned*))                                                   \
  X(nvmlDeviceGetHandleByUUID, int(const char*, Handle*))                                                  \
  X(nvmlDeviceGetCount_v2, int(unsigned*))                                                                 \
  X(nvmlDeviceGetHandleByPciBusId_v2, int(const char*, Handle*))                                           \
  X(nvmlSystemGetCudaDriverVersion_v2, int(int*))                                                          \
  X(cudnnCreate, int(Handle*))                                                                             \
  X(cudnnGetStream, int(Handle, Handle*))                                                                  \
  X(cudnnBackendSetAttribute, int(Handle, int, int, int64_t, const void*))                                 \
  X(cudnnBackendExecute, int(Handle, Handle, Handle))                                                      \
  X(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize,                                              \
    int(Handle, int, int, Handle, Handle, Handle, Handle, Handle, size_t*))                                \
  X(cudnnGetBatchNormalizationBackwardExWorkspaceSize,                                                     \
    int(Handle, int, int, Handle, Handle, Handle, Handle, Handle, Handle, Handle, size_t*))                \
  X(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, int(Handle, int, int, Handle, Handle, size_t*))  \
  X(cublasGetMathMode, int(Handle, int*))                                                                  \
  X(cublasGetPointerMode_v2, int(Handle, int*))                                                            \
  X(cublasLtCreate, int(Handle*))                                                                          \
  X(cublasLtGetProperty, int(int, int*))                                                                   \
  X(cublasLtGetVersion, size_t())                                                                          \
  X(cublasLtMatmulAlgoGetHeuristic,                                                                        \
    int(Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, Handle, int*))                        \
  X(ncclCommInitRank, int(Handle*, int, NcclId, int))                                                      \
  X(ncclCommInitRankConfig, int(Handle*, int, NcclId, int, Handle))                                        \
  X(ncclCommInitRankScalable, int(Handle*, int, int, int, Handle, Handle))                                 \
  X(ncclCommCount, int(Handle, int*))                                                                      \
  X(ncclCommUserRank, int(Handle, int*))                                                                   \
  X(ncclCommInitAll, int(Handle*, int, const int*))                                                        \
  X(ncclCommSplit, int(Handle, int, int, Handle*, Handle))                                                 \
  X(ncclCommGetAsyncError, int(Handle, int*))

// clang-format off
// Calls whose one result is a handle, in their first argument.
#define PLAN_HANDLE_CALLS(X) \
  X(cuLibraryLoadData) X(cuLibraryGetKernel) X(cublasCreate_v2) X(cublasLtMatmulDescCreate) \
  X(cublasLtMatmulPreferenceCreate) X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixTransformDescCreate) \
  X(cuKernelGetFunction) X(cuModuleLoadDataEx)

// Calls that take no memory and give no answer, so that it is enough for them to succeed.
#define PLAN_IDLE_CALLS(X) \
  X(cudaLaunchKernel) X(cudaLaunchKernelExC) X(cudaLaunchCooperativeKernel) X(cudaFuncSetAttribute) \
  X(cudaMemset) X(cudaMemsetAsync) X(cudaMemcpyPeerAsync) X(cudaMemcpy2DAsync) X(cudaMemcpyToSymbol) \
  X(cudaDeviceSynchronize) X(cudaStreamSynchronize) X(cudaStreamQuery) X(cudaStreamWaitEvent) \
  X(cudaStreamDestroy) X(cudaEventRecord) X(cudaEventRecordWithFlags) X(cudaEventQuery) \
  X(cudaEventSynchronize) X(cudaEventDestroy) X(cudaHostRegister) X(cudaHostUnregister) \
  X(cudaThreadExchangeStreamCaptureMode) X(cudaProfilerStart) X(cudaProfilerStop) X(cuCtxSetCurrent) \
  X(cuDevicePrimaryCtxRelease_v2) X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess) X(cuMemAddressFree) \
  X(cuLaunchKernel) X(cuModuleUnload) X(cuKernelSetAttribute) X(cuLibraryUnload) X(cuFuncSetAttribute) \
  X(cuFuncSetCacheConfig) X(cuTensorMapEncodeTiled) X(cuTensorMapEncodeIm2col) X(nvmlInit) X(nvmlInit_v2) \
  X(nvmlShutdown) X(cudnnDestroy) X(cudnnSetStream) X(cudnnBatchNormalizationForwardTrainingEx) \
  X(cudnnBatchNormalizationBackwardEx) X(cudnnBatchNormalizationForwardInference) \
  X(cudnnSpatialTfSamplerForward) X(cudnnSpatialTfSamplerBackward) X(cudnnSpatialTfGridGeneratorForward) \
  X(cudnnSpatialTfGridGeneratorBackward) X(cublasDestroy_v2) X(cublasSetStream_v2) \
  X(cublasSetWorkspace_v2) X(cublasSetMathMode) X(cublasSetPointerMode_v2) X(cublasSgemm_v2) \
  X(cublasDgemm_v2) X(cublasCgemm_v2) X(cublasZgemm_v2) X(cublasSgemmEx) X(cublasGemmEx) \
  X(cublasGemmStridedBatchedEx) X(cublasSgemmStridedBatched) X(cublasDgemmStridedBatched) \
  X(cublasCgemmStridedBatched) X(cublasZgemmStridedBatched) X(cublasSgemv_v2) X(cublasDgemv_v2) \
  X(cublasCgemv_v2) X(cublasZgemv_v2) X(cublasSdot_v2) X(cublasDdot_v2) X(cublasDotEx) X(cublasStrsm_v2) \
  X(cublasDtrsm_v2) X(cublasStrsmBatched) X(cublasDtrsmBatched) X(cublasSgetrfBatched) \
  X(cublasDgetrfBatched) X(cublasSgetrsBatched) X(cublasDgetrsBatched) X(cublasLtDestroy) \
  X(cublasLtMatmul) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescInit_internal) \
  X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulPreferenceDestroy) \
  X(cublasLtMatmulPreferenceInit_internal) X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatrixLayoutDestroy) X(cublasLtMatrixLayoutInit_internal) X(cublasLtMatrixLayoutSetAttribute) \
  X(cublasLtMatrixTransformDescDestroy) X(cublasLtMatrixTransformDescInit_internal) \
  X(cublasLtMatrixTransformDescSetAttribute) X(ncclGetUniqueId) X(ncclGroupStart) X(ncclGroupEnd) \
  X(ncclBcast) X(ncclBroadcast) X(ncclReduce) X(ncclAllReduce) X(ncclAllGather) X(ncclReduceScatter) \
  X(ncclAlltoAll) X(ncclSend) X(ncclRecv) X(ncclCommDestroy) X(ncclCommAbort) X(ncclCommFinalize) \
  X(ncclRedOpCreatePreMulSum) X(ncclRedOpDestroy) X(cuLogsRegisterCallback) X(cuLogsUnregisterCallback) \
  X(nvmlDeviceGetGpuFabricInfoV) X(nvmlInitWithFlags) X(cuLaunchKernelEx) X(cuCtxSetLimit)

// NVML's calls for one number of a card, and for its list of processes. A card that runs no kernel gives 0.
#define PLAN_ZERO_CALLS(X) \
  X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetEnforcedPowerLimit) X(nvmlDeviceGetPowerManagementLimit) \
  X(nvmlDeviceGetFanSpeed) X(nvmlDeviceGetComputeRunningProcesses) X(nvmlDeviceGetComputeRunningProcesses_v3) \
  X(nvmlDeviceGetGraphicsRunningProcesses_v3)

// What only some real cards tell, so that those who ask are ready for "not supported".
#define PLAN_UNSUPPORTED_CALLS(X) \
  X(nvmlDeviceGetSerial) X(nvmlDeviceGetMigMode) X(nvmlDeviceGetTotalEnergyConsumption) \
  X(nvmlDeviceGetEncoderUtilization) X(nvmlDeviceGetDecoderUtilization) X(nvmlDeviceGetPcieThroughput) \
  X(nvmlDeviceGetCpuAffinity) X(nvmlDeviceGetNvLinkState) X(nvmlDeviceGetEccMode)
// clang-format on

// Calls that end the trial, since their memory is not known without a card. X(name, what it is for)
#define PLAN_REFUSED_CALLS(X)                                                       \
  X(cudaStreamBeginCapture, "CUDA graphs")                                          \
  X(cudaMallocAsync, "the allocator backend cudaMallocAsync")                       \
  X(cudaDeviceGetDefaultMemPool, "the allocator backend cudaMallocAsync")           \
  X(cudaMallocManaged, "managed memory")                                            \
  X(cudaIpcGetMemHandle, "GPU tensors shared between processes")                    \
  X(cudaIpcGetEventHandle, "GPU tensors shared between processes")                  \
  X(cudaGetSymbolAddress, "a variable in compiled code")                            \
  X(cuLinkCreate_v2, "compiled kernels")                                            \
  X(cuLinkAddData_v2, "compiled kernels")                                           \
  X(cuLinkCreate, "compiled kernels")                                               \
  X(cuLinkAddData, "compiled kernels")                                              \
  X(cuLinkDestroy, "compiled kernels")                                              \
  X(cuLibraryLoadFromFile, "compiled kernels")                                      \
  X(cuOccupancyMaxPotentialClusterSize, "compiled kernels")                         \
  X(cuCtxPopCurrent, "contexts of a program's own")                                 \
  X(cuCtxPushCurrent, "contexts of a program's own")                                \
  X(cuStreamGetCtx, "contexts of a program's own")                                  \
  X(cuLinkComplete, "compiled kernels")                                             \
  X(cuLaunchCooperativeKernel, "compiled kernels")                                  \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "compiled kernels")                \
  X(cudnnDropoutGetStatesSize, "cuDNN's recurrent layers")                          \
  X(cudnnSetDropoutDescriptor, "cuDNN's recurrent layers")                          \
  X(cudnnGetRNNWeightSpaceSize, "cuDNN's recurrent layers")                         \
  X(cudnnGetCTCLossWorkspaceSize, "cuDNN's CTC loss")                               \
  X(cudnnGetCTCLossWorkspaceSize_v8, "cuDNN's CTC loss")                            \
  X(cudnnGetConvolutionForwardAlgorithm_v7, "cuDNN's older convolution interface")  \
  X(cudnnGetConvolutionForwardWorkspaceSize, "cuDNN's older convolution interface") \
  X(cudnnFindConvolutionForwardAlgorithmEx, "cuDNN's older convolution interface")  \
  X(cufftCreate, "Fourier transforms (torch.fft)")                                  \
  X(cusolverDnCreate, "matrix decompositions (torch.linalg)")                       \
  X(cusparseCreate, "sparse matrix products")                                       \
  X(nvmlDeviceGetNvLinkRemoteDeviceType, "NVLink")                                  \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, "NVLink")                                  \
  X(ncclMemAlloc, "memory that NCCL allocates")

PLAN_SIMULATED_CONSTANTS(PLAN_DECLARE_CONSTANT)

}  // namespace plan::simulated

#define PLAN_EXPORTED extern "C" __attribute__((visibility("default")))
