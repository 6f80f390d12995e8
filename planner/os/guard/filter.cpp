#include "os/guard/filter.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>

#include "os/view/calls.hpp"

namespace plan {
namespace {

using view::Action;
using Instructions = std::vector<sock_filter>;

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// These reach files or processes in ways that are not mediated. Programs do without them, as on an older
// kernel, and the same goes for any call that is newer than the table's newest.
constexpr long kAbsentCalls[] = {
    424,  // pidfd_send_signal
    425,  // io_uring_setup
    437,  // openat2
};

// These change the machine itself, which a job can do where it runs as root.
constexpr long kForbiddenCalls[] = {
    SYS_mount,
    SYS_umount2,
    SYS_pivot_root,
    SYS_chroot,
    SYS_setns,
    SYS_swapon,
    SYS_swapoff,
    SYS_acct,
    SYS_quotactl,
    SYS_open_by_handle_at,
    SYS_reboot,
    SYS_kexec_load,
    SYS_init_module,
    SYS_finit_module,
    SYS_delete_module,
    SYS_sethostname,
    SYS_setdomainname,
    SYS_settimeofday,
    SYS_clock_settime,
    429,  // move_mount
    431,  // fsconfig
    442,  // mount_setattr
};

Instructions operator+(Instructions first, const Instructions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Instructions give(uint32_t verdict) { return {BPF_STMT(BPF_RET | BPF_K, verdict)}; }
Instructions allow() { return give(SECCOMP_RET_ALLOW); }
Instructions refuse(int error) { return give(SECCOMP_RET_ERRNO | error); }

Instructions load(size_t offset) {
  return {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset))};
}
Instructions load_argument(int at) { return load(offsetof(seccomp_data, args) + at * sizeof(uint64_t)); }
Instructions load_pass() { return load(offsetof(seccomp_data, args[5]) + sizeof(uint32_t)); }

// `body` ends in a verdict.
Instructions when(uint16_t test, uint32_t value, const Instructions& body) {
  const auto opcode = static_cast<uint16_t>(BPF_JMP | test | BPF_K);
  return Instructions{BPF_JUMP(opcode, value, 0, static_cast<uint8_t>(body.size()))} + body;
}

Instructions unless_mediated(const Instructions& verdict) {
  return load_pass() + when(BPF_JEQ, static_cast<uint32_t>(view::Pass::mediated), allow()) + verdict;
}

// A send with no address goes where the socket is connected, and one of that size goes to the kernel.
Instructions unless_sent_nowhere_new(long number, const Instructions& verdict) {
  if (number != SYS_sendto) return verdict;
  return load_argument(5) + when(BPF_JEQ, 0, allow()) + when(BPF_JEQ, sizeof(sockaddr_nl), allow()) + verdict;
}

// No pass lets a change through: only reading is left to the library, which is quicker than the tracer.
Instructions verdict_for_tracer(long number) {
  const view::SystemCall newest = view::in_newest_form({number});
  const view::CallRule& rule = *view::rule_for(newest.number);
  const Instructions trace = give(SECCOMP_RET_TRACE);
  if (view::may_change_something(newest)) return unless_sent_nowhere_new(number, trace);
  if (rule.action == Action::open) {
    return load_argument(number == SYS_openat ? 2 : 1) +
           when(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, trace) + unless_mediated(trace);
  }
  // That is how the C library's fstat asks.
  if (rule.action == Action::status && number == newest.number)
    return load_argument(rule.flags_at) + when(BPF_JSET, AT_EMPTY_PATH, allow()) + unless_mediated(trace);
  return unless_mediated(trace);
}

Instructions verdict_beside_landlock(long number, bool allows_network) {
  switch (view::rule_for(view::in_newest_form({number}).number)->action) {
    case Action::set_attribute:
    case Action::set_attribute_of_descriptor:
    case Action::truncate:
    case Action::signal: return unless_mediated(refuse(EPERM));
    case Action::connect:
    case Action::send:
      return allows_network ? allow() : unless_sent_nowhere_new(number, unless_mediated(refuse(ENETUNREACH)));
    default: return allow();
  }
}

// The first two change a file through a descriptor that is open for reading. A clone would miss the bytes
// that a patched file leaves in its original.
Instructions verdict_on_ioctl() {
  return load_argument(1) + when(BPF_JEQ, FS_IOC_SETFLAGS, refuse(EPERM)) +
         when(BPF_JEQ, FS_IOC_FSSETXATTR, refuse(EPERM)) + when(BPF_JEQ, FICLONE, refuse(EOPNOTSUPP)) +
         allow();
}

Instructions filter_for(const GuardFacts& guard) {
  Instructions calls = load(offsetof(seccomp_data, nr)) + when(BPF_JGT, view::kFchmodat2, refuse(ENOSYS)) +
                       when(BPF_JEQ, SYS_ioctl, verdict_on_ioctl());
  const auto add = [&](long number, const Instructions& verdict) {
    calls = std::move(calls) + when(BPF_JEQ, number, verdict);
  };
  const auto add_mediated = [&](long number) {
    add(number, guard.kind == GuardKind::seccomp ? verdict_for_tracer(number)
                                                 : verdict_beside_landlock(number, guard.allows_network));
  };
  for (const view::CallRule& rule : view::call_rules()) add_mediated(rule.number);
  for (const long number : view::calls_with_newer_forms()) add_mediated(number);
  for (const long number : kAbsentCalls) add(number, refuse(ENOSYS));
  for (const long number : kForbiddenCalls) add(number, refuse(EPERM));
  // A 32-bit program has other numbers for its calls.
  return load(offsetof(seccomp_data, arch)) +
         Instructions{BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0)} + give(SECCOMP_RET_KILL) +
         calls + allow();
}

}  // namespace

void install_filter(const GuardFacts& guard) {
  Instructions instructions = filter_for(guard);
  const sock_fprog program{static_cast<unsigned short>(instructions.size()), instructions.data()};
  // Without the flag, Linux 4.17 to 5.15 slow a filtered process down, as a defence against Spectre.
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      (::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) != 0 &&
       ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0))
    throw MachineError(strf("cannot guard the command with seccomp: {}", std::strerror(errno)));
}

}  // namespace plan
