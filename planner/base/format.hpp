#pragma once

#include <fmt/core.h>

#include <string>

namespace plan {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's implementation compiled once into the binary rather than loaded from a shared
// library.
template <class... Args>
std::string strf(fmt::string_view pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace plan
