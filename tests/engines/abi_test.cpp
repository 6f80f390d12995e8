// Holds plan's own declarations against NVIDIA's headers.
#include "engines/abi.hpp"

#include <cuda.h>
#include <cudnn.h>

#include <type_traits>

#include "support/catch.hpp"
#include "support/same_call.hpp"

namespace plan::test {

TEST_CASE("every constant has NVIDIA's value") {
#define PLAN_CHECK_CONSTANT(name, nvidia_name, value) CHECK(abi::name == static_cast<int>(nvidia_name));
  PLAN_NVIDIA_CONSTANTS(PLAN_CHECK_CONSTANT)
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#undef cuEventElapsedTime
#if CUDA_VERSION >= 13000
// The library still exports this one, which CUDA 13's header declares only under a new name.
decltype(::cuEventElapsedTime_v2) cuEventElapsedTime;
#endif

TEST_CASE("every function is called as NVIDIA declares it") {
#define PLAN_CHECK_FUNCTION(name, ...) CHECK(same_call(abi::name, std::type_identity<decltype(name)>()));
  PLAN_NVIDIA_FUNCTIONS(PLAN_CHECK_FUNCTION)
}

}  // namespace plan::test
