// Holds plan's own declarations against NVIDIA's headers.
#include "gpu/abi.hpp"

#include <cuda.h>
#include <cudnn.h>

#include <type_traits>

#include "support/catch.hpp"

namespace plan::test {
namespace {

// Types are passed alike when they are of the same kind and size. Numbers that a pointer leads to must agree
// too.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Target = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<Target>) {
      return true;
    } else {
      return passed_alike<Target, std::remove_pointer_t<Theirs>>();
    }
  } else {
    return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> &&
           sizeof(Ours) == sizeof(Theirs);
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_call(abi::Symbol<OurResult(Ours...)> /*ours*/,
                         std::type_identity<TheirResult(Theirs...)> /*theirs*/) {
  return passed_alike<OurResult, TheirResult>() && (passed_alike<Ours, Theirs>() && ...);
}

}  // namespace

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
