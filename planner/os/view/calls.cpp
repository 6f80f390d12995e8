#include "os/view/calls.hpp"

#include <fcntl.h>

#include <algorithm>

namespace plan::view {
namespace {

constexpr int kStays = CallRule::kStaysOnLink;

constexpr CallRule kRules[] = {
    {SYS_faccessat, Action::look, 1, true},
    {kFaccessat2, Action::look, 1, true, 3},
    {SYS_statfs, Action::look},
    {SYS_getxattr, Action::look},
    {SYS_lgetxattr, Action::look, 0, false, kStays},
    {SYS_listxattr, Action::look},
    {SYS_llistxattr, Action::look, 0, false, kStays},
    {SYS_inotify_add_watch, Action::look, 1},
    {SYS_newfstatat, Action::status, 1, true, 3},
    {SYS_statx, Action::status, 1, true, 2},
    {SYS_readlinkat, Action::read_link, 1, true, kStays},
    {SYS_chdir, Action::enter},
    {SYS_execve, Action::execute},
    {SYS_execveat, Action::execute, 1, true, 4},
    {SYS_getdents64, Action::list},
    {SYS_getcwd, Action::name_working_folder},
    {SYS_openat, Action::open, 1, true},
    {SYS_mkdirat, Action::create, 1, true},
    {SYS_mknodat, Action::create, 1, true},
    {SYS_symlinkat, Action::create, 2, true},
    {SYS_linkat, Action::link, 1, true},
    {SYS_unlinkat, Action::remove, 1, true},
    {SYS_renameat2, Action::rename, 1, true},
    {SYS_bind, Action::bind},
    {SYS_fchmodat, Action::set_attribute, 1, true},
    {kFchmodat2, Action::set_attribute, 1, true, 3},
    {SYS_fchownat, Action::set_attribute, 1, true, 4},
    {SYS_utimensat, Action::set_attribute, 1, true, 3},
    {SYS_setxattr, Action::set_attribute},
    {SYS_lsetxattr, Action::set_attribute, 0, false, kStays},
    {SYS_removexattr, Action::set_attribute},
    {SYS_lremovexattr, Action::set_attribute, 0, false, kStays},
    {SYS_fchmod, Action::set_attribute_of_descriptor},
    {SYS_fchown, Action::set_attribute_of_descriptor},
    {SYS_fsetxattr, Action::set_attribute_of_descriptor},
    {SYS_fremovexattr, Action::set_attribute_of_descriptor},
    {SYS_truncate, Action::truncate},
    {SYS_connect, Action::connect},
    {SYS_sendto, Action::send},
    {SYS_sendmsg, Action::send},
    {SYS_sendmmsg, Action::send},
    {SYS_kill, Action::signal},
    {SYS_rt_sigqueueinfo, Action::signal},
#ifdef __x86_64__
    {SYS_getdents, Action::list},
    {SYS_utime, Action::set_attribute},
    {SYS_utimes, Action::set_attribute},
    {SYS_futimesat, Action::set_attribute, 1, true},
#endif
};

constexpr long kOlderCalls[] = {
    SYS_renameat,
#ifdef __x86_64__
    SYS_open,     SYS_creat, SYS_stat,   SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_mknod,
    SYS_symlink,  SYS_link,  SYS_unlink, SYS_rmdir, SYS_rename, SYS_chmod,    SYS_chown, SYS_lchown,
#endif
};

}  // namespace

std::span<const CallRule> call_rules() { return kRules; }
std::span<const long> calls_with_newer_forms() { return kOlderCalls; }

const CallRule* rule_for(long number) {
  const CallRule* found = std::ranges::find(kRules, number, &CallRule::number);
  return found == std::end(kRules) ? nullptr : found;
}

SystemCall in_newest_form(const SystemCall& call) {
  const auto& [a, b, c, d, e, f] = call.arguments;
  switch (call.number) {
    case SYS_renameat: return call_of(SYS_renameat2, a, b, c, d, 0);
#ifdef __x86_64__
    case SYS_open: return call_of(SYS_openat, AT_FDCWD, a, b, c);
    case SYS_creat: return call_of(SYS_openat, AT_FDCWD, a, O_WRONLY | O_CREAT | O_TRUNC, b);
    case SYS_stat: return call_of(SYS_newfstatat, AT_FDCWD, a, b, 0);
    case SYS_lstat: return call_of(SYS_newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW);
    case SYS_access: return call_of(SYS_faccessat, AT_FDCWD, a, b);
    case SYS_readlink: return call_of(SYS_readlinkat, AT_FDCWD, a, b, c);
    case SYS_mkdir: return call_of(SYS_mkdirat, AT_FDCWD, a, b);
    case SYS_mknod: return call_of(SYS_mknodat, AT_FDCWD, a, b, c);
    case SYS_symlink: return call_of(SYS_symlinkat, a, AT_FDCWD, b);
    case SYS_link: return call_of(SYS_linkat, AT_FDCWD, a, AT_FDCWD, b, 0);
    case SYS_unlink: return call_of(SYS_unlinkat, AT_FDCWD, a, 0);
    case SYS_rmdir: return call_of(SYS_unlinkat, AT_FDCWD, a, AT_REMOVEDIR);
    case SYS_rename: return call_of(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, b, 0);
    case SYS_chmod: return call_of(SYS_fchmodat, AT_FDCWD, a, b);
    case SYS_chown: return call_of(SYS_fchownat, AT_FDCWD, a, b, c, 0);
    case SYS_lchown: return call_of(SYS_fchownat, AT_FDCWD, a, b, c, AT_SYMLINK_NOFOLLOW);
#endif
    default: return call;
  }
}

bool opens_for_changing(Word flags) { return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0; }

bool may_change_something(const SystemCall& newest_form) {
  const Action action = rule_for(newest_form.number)->action;
  return action == Action::open ? opens_for_changing(newest_form.arguments[2]) : action > Action::open;
}

}  // namespace plan::view
