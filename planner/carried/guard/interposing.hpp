#pragma once

#include <dlfcn.h>

// Starts a function that takes the place of the C library's `name`. Under a name of its own, it does not
// clash with that library's headers.
#define PLAN_INTERPOSE(Result, name, ...)                                                  \
  extern "C" [[gnu::visibility("default")]] Result guarded_##name(__VA_ARGS__) asm(#name); \
  Result guarded_##name(__VA_ARGS__)

// Another name by which programs call one of those, such as its twin for 64-bit offsets.
#define PLAN_ALSO_AS(name, other)                                                                            \
  extern "C" [[gnu::visibility("default"), gnu::alias(#name)]] decltype(guarded_##name) guarded_##other asm( \
      #other);

// The C library's own.
#define PLAN_REAL(name)                                                                              \
  [] {                                                                                               \
    static const auto real = reinterpret_cast<decltype(&guarded_##name)>(::dlsym(RTLD_NEXT, #name)); \
    return real;                                                                                     \
  }()
