#pragma once

#include <dlfcn.h>

#include <cerrno>
#include <system_error>

#include "carried/guard/overlay.hpp"

// Starts a function that takes the place of the C library's `name`. Under a name of its own, it does not
// clash with that library's headers.
#define PLAN_INTERPOSE(Result, name, ...)                                                  \
  extern "C" [[gnu::visibility("default")]] Result guarded_##name(__VA_ARGS__) asm(#name); \
  Result guarded_##name(__VA_ARGS__)

// The C library's own.
#define PLAN_REAL(name)                                                                              \
  [] {                                                                                               \
    static const auto real = reinterpret_cast<decltype(&guarded_##name)>(::dlsym(RTLD_NEXT, #name)); \
    return real;                                                                                     \
  }()

namespace plan::guard {

// Does work on the overlay, and says whether it went well. If not, errno says why.
template <class Work>
bool attempt(Work work) {
  const Unguarded unguarded;
  const int earlier_error = errno;
  try {
    work();
  } catch (const std::system_error& error) {
    errno = error.code().value();
    return false;
  }
  errno = earlier_error;
  return true;
}

}  // namespace plan::guard
