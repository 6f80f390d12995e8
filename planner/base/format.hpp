#pragma once

#include <fmt/core.h>

#include <string>

namespace plan {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with the pattern checked at compile time and fmt's formatting code compiled only once.
template <class... Args>
std::string strf(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
#if FMT_VERSION >= 100000
  return format_arguments(pattern.get(), fmt::make_format_args(arguments...));
#else
  return format_arguments(pattern, fmt::make_format_args(arguments...));
#endif
}

}  // namespace plan
