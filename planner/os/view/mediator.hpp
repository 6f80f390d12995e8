#pragma once

#include "os/view/caller.hpp"
#include "os/view/calls.hpp"
#include "os/view/overlay.hpp"

namespace plan::view {

// A call that only reads has to change the overlay first, and was not given leave to.
struct NeedsLeaveToChange {};

// Turns a job's system call into one that changes nothing outside the job. It is the one place that decides
// this, whether the call was caught by the preloaded library or by the tracer.
class Mediator {
 public:
  explicit Mediator(Rules rules) : rules_(std::move(rules)), overlay_(rules_) {}

  // `call` has a rule, and is in its newest form. Only one process at a time may have `may_change`. Listing a
  // folder is left to the caller, since it takes several calls.
  Settled mediate(Caller& caller, SystemCall& call, bool may_change);

  // The job's view of the folder behind a descriptor. Nothing where the kernel's own listing is right.
  std::optional<std::vector<FolderItem>> changed_listing(pid_t thread, int descriptor);

  const Rules& rules() const { return rules_; }
  Overlay& overlay() { return overlay_; }

 private:
  Rules rules_;
  Overlay overlay_;
};

}  // namespace plan::view
