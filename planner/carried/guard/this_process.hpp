#pragma once

#include <functional>

#include "carried/guard/interposing.hpp"
#include "os/view/mediator.hpp"

// The library that is preloaded into a guarded job. It mediates the C library's calls inside the process.
// Under the tracer it does so only for those that read, to spare them the trip.
namespace plan::guard {

view::Mediator& mediator();
view::Mediator* mediator_if_started();  // For the calls that an allocator makes while it starts.

// Makes the call as the C library would: it gives -1 and sets errno on failure.
long make_guarded(const view::SystemCall& call);

template <class... Values>
int guarded(long number, const Values&... values) {
  return static_cast<int>(make_guarded(view::call_of(number, values...)));
}

// For a function of the C library that makes the call itself. `use` gets the path to give to it. It is not
// called, and errno is set, if `like` would fail. Under the tracer the path needs no change.
bool with_real_path(const view::SystemCall& like, const std::function<void(const char*)>& use);

long with_errno(long result);  // From the kernel's way of failing to the C library's.

}  // namespace plan::guard
