// Compiles only if the simulated card's declarations agree with NVIDIA's headers. test_declarations.py tries
// it with those of CUDA 12 and of CUDA 13.
// NCCL's header would bring in the C++ overloads of the runtime's calls, which are all inline.
#define __CUDA_RUNTIME_H__

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nccl.h>
#include <nvml.h>

#include <array>
#include <cstddef>
#include <utility>

#include "carried/simulated_card/calls.hpp"
#include "support/same_call.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace plan::simulated {

constexpr bool kIsCuda13 = CUDART_VERSION >= 13000;
static_assert(CUDART_VERSION / 1000 == PLAN_CUDA_MAJOR);

#define PLAN_CHECK_CONSTANT(name, nvidia_name, value) static_assert((name) == static_cast<int>(nvidia_name));
PLAN_SIMULATED_CONSTANTS(PLAN_CHECK_CONSTANT)

#define PLAN_CHECK_PROPERTY(field, Type, in_cuda12, in_cuda13, value)                                     \
  static_assert(offsetof(cudaDeviceProp, field) == std::array{in_cuda12, in_cuda13}[kIsCuda13 ? 1 : 0] && \
                sizeof(std::declval<cudaDeviceProp>().field) == sizeof(Type));
PLAN_DEVICE_PROPERTIES(PLAN_CHECK_PROPERTY)
static_assert(sizeof(cudaDeviceProp) == (kIsCuda13 ? kPropertiesBytesInCuda13 : kPropertiesBytesInCuda12));
static_assert(offsetof(cudaDeviceProp, name) == 0 && sizeof(cudaDeviceProp::name) == kDeviceNameBytes);

#define PLAN_CHECK_CALL(name, ...) \
  static_assert(test::same_call(abi::Symbol<__VA_ARGS__>{}, std::type_identity<decltype(::name)>()));
PLAN_ANSWERED_CALLS(PLAN_CHECK_CALL)

template <class Result, class Made, class... Rest>
constexpr bool makes_handle(std::type_identity<Result(Made*, Rest...)> /*call*/) {
  return std::is_pointer_v<Made> && sizeof(Result) == sizeof(int);
}
#define PLAN_CHECK_HANDLE_CALL(name) static_assert(makes_handle(std::type_identity<decltype(::name)>()));
PLAN_HANDLE_CALLS(PLAN_CHECK_HANDLE_CALL)

template <class Second, class... Rest>
constexpr bool gives_number(std::type_identity<nvmlReturn_t(nvmlDevice_t, Second, Rest...)> /*call*/) {
  return std::is_same_v<Second, unsigned*>;
}
#define PLAN_CHECK_ZERO_CALL(name) static_assert(gives_number(std::type_identity<decltype(::name)>()));
PLAN_ZERO_CALLS(PLAN_CHECK_ZERO_CALL)

}  // namespace plan::simulated
