#pragma once

#include <unordered_map>

#include "os/guard/traced_listings.hpp"
#include "os/guard/tracee.hpp"

namespace plan {

// Mediates the calls at which the kernel's filter stops a job's threads. If the tracer dies, so does the job.
class Tracer {
 public:
  static bool can_trace_a_child();

  Tracer(const view::Rules& rules, pid_t child);  // Throws MachineError.

  // Takes all that waitpid reports, and lets a thread that has stopped go on.
  void handle(pid_t thread, int wait_status);

 private:
  // A call that runs in place of the thread's own.
  struct Detour {
    view::SystemCall asked;
    std::optional<long> result;  // In place of the kernel's.
    bool makes_room = false;
  };

  struct Thread {
    view::Word room = 0;
    std::optional<Detour> detour;
  };

  void begin_call(pid_t id, Thread& thread);
  static void end_call(pid_t id, Thread& thread);

  view::Mediator mediator_;
  TracedListings listings_;
  std::unordered_map<pid_t, Thread> threads_;
};

}  // namespace plan
