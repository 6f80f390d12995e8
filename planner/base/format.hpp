#pragma once

#include <fmt/core.h>

#include <string>

namespace plan {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with the pattern checked at compile time and fmt's formatting code compiled only once.
template <class... Args>
std::string strf(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace plan
