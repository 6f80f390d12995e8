#include "os/guard/kind.hpp"

#include "os/files.hpp"
#include "os/guard/filter.hpp"
#include "os/guard/landlock.hpp"
#include "os/guard/tracer.hpp"
#include "os/process.hpp"

namespace plan {
namespace {

// A container or a security module may refuse any part of this, so it is tried on a child.
bool is_offered(GuardKind kind) {
  if (kind == GuardKind::preload) return true;
  if (kind == GuardKind::landlock && !has_landlock()) return false;
  Child probe([&](Channel& parent) {
    if (kind == GuardKind::seccomp && !Tracer::can_trace_a_child()) return;
    install_filter({.kind = kind});
    parent.send("offered");
  });
  try {
    probe.receive(std::nullopt);
    return true;
  } catch (const ChildLost&) {
    return false;
  }
}

}  // namespace

GuardKind choose_guard() {
  if (const std::string named = environment("PLAN_GUARD"); !named.empty()) {
    const auto kind = parse_enum<GuardKind>("PLAN_GUARD", named);
    if (is_offered(kind)) return kind;
    throw MachineError(strf("this machine does not offer the guard {}; unset PLAN_GUARD", name_of(kind)));
  }
  for (const GuardKind kind : {GuardKind::seccomp, GuardKind::landlock}) {
    if (is_offered(kind)) return kind;
  }
  return GuardKind::preload;
}

}  // namespace plan
