#pragma once

#include <csignal>
#include <map>

namespace plan {

// While one exists, Ctrl-C and a request to terminate are noted rather than fatal, so that temporary files
// can be cleared away first. A signal that was noted takes effect when the watch ends.
class InterruptWatch {
 public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  static void throw_if_interrupted();  // Throws Interrupted.

 private:
  std::map<int, sighandler_t> earlier_handlers_;
};

}  // namespace plan
