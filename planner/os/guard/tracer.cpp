#include "os/guard/tracer.hpp"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cstring>
#include <utility>

#include "os/process.hpp"

namespace plan {
namespace {

constexpr int kEndOfCall = SIGTRAP | 0x80;

bool seize(pid_t child) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                            PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                            PTRACE_O_EXITKILL;
  return ::ptrace(PTRACE_SEIZE, child, nullptr, kOptions) == 0;
}

}  // namespace

bool Tracer::can_trace_a_child() {
  if (!Tracee::is_supported()) return false;
  // A fork has this at the same address.
  const char sample = 1;
  const Child child([](Channel& parent) { parent.receive(); });
  char seen = 0;
  const iovec here{&seen, 1};
  const iovec there{const_cast<char*>(&sample), 1};
  return seize(child.id()) && ::process_vm_readv(child.id(), &here, 1, &there, 1, 0) == 1;
}

Tracer::Tracer(const view::Rules& rules, pid_t child) : mediator_(rules) {
  if (!seize(child)) throw MachineError(strf("cannot trace the command: {}", std::strerror(errno)));
}

void Tracer::handle(pid_t thread, int wait_status) {
  if (!WIFSTOPPED(wait_status)) return static_cast<void>(threads_.erase(thread));
  const int signal = WSTOPSIG(wait_status);
  const int event = wait_status >> 16;
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)  // As after Ctrl-Z. It stays so until SIGCONT.
    return static_cast<void>(::ptrace(PTRACE_LISTEN, thread, nullptr, 0L));
  if (event == PTRACE_EVENT_EXEC) {
    unsigned long earlier_id = 0;
    ::ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &earlier_id);
    threads_.erase(static_cast<pid_t>(earlier_id));
    threads_.erase(thread);
  }
  Thread& state = threads_[thread];
  try {
    if (event == PTRACE_EVENT_SECCOMP) begin_call(thread, state);
    if (signal == kEndOfCall) end_call(thread, state);
  } catch (const std::exception&) {
    // Most likely it is dead already. It must not go on with a call that was not seen to.
    ::kill(thread, SIGKILL);
    return;
  }
  const long delivered = event == 0 && signal != kEndOfCall ? signal : 0;
  ::ptrace(state.detour ? PTRACE_SYSCALL : PTRACE_CONT, thread, nullptr, delivered);
}

void Tracer::begin_call(pid_t id, Thread& thread) {
  Tracee tracee(id, thread.room);
  const auto take_detour = [&](const view::SystemCall& call, std::optional<long> result, bool makes_room) {
    tracee.replace_call(call);
    thread.detour = {tracee.call(), result, makes_room};
  };
  const view::SystemCall asked = view::in_newest_form(tracee.call());
  const view::CallRule* rule = view::rule_for(asked.number);
  if (rule == nullptr) return tracee.skip_call(-ENOSYS);  // A filter of the job's own has stopped it.
  if (rule->action == view::Action::list) {
    if (const auto batch = listings_.next(mediator_, tracee, asked))
      take_detour(view::call_of(SYS_lseek, asked.arguments[0], batch->next_position, SEEK_SET), batch->result,
                  false);
    return;
  }
  try {
    view::SystemCall call = asked;
    if (const view::Settled result = mediator_.mediate(tracee, call, true)) return tracee.skip_call(*result);
    if (call.number != asked.number || call.arguments != asked.arguments)
      take_detour(call, std::nullopt, false);
  } catch (const Tracee::NeedsRoom&) {
    // Below the stack pointer there may be another coroutine's stack.
    take_detour(view::call_of(SYS_mmap, 0, Tracee::kRoomBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                std::nullopt, true);
  }
}

void Tracer::end_call(pid_t id, Thread& thread) {
  const Detour detour = std::exchange(thread.detour, std::nullopt).value();
  const Tracee tracee(id, thread.room);
  if (tracee.result() < 0) return tracee.finish_as(detour.asked, tracee.result());
  if (!detour.makes_room) return tracee.finish_as(detour.asked, detour.result.value_or(tracee.result()));
  thread.room = tracee.result();
  tracee.start_again(detour.asked);
}

}  // namespace plan
