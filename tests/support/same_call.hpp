#pragma once

#include <type_traits>

#include "engines/abi.hpp"

namespace plan::test {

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

}  // namespace plan::test
