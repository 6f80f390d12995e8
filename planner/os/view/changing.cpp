// The calls that change names and attributes.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "os/view/file_call.hpp"

namespace plan::view {
namespace {

using Realm = Entry::Realm;

bool is_nameless(const Entry& entry) { return entry.realm == Realm::kernel && S_ISLNK(entry.type); }

// The same call, for a file that is named by a path instead of a descriptor.
SystemCall by_path(const SystemCall& call, Word path) {
  const auto& [a, b, c, d, e, f] = call.arguments;
  switch (call.number) {
    case SYS_fchmod: return call_of(SYS_fchmodat, AT_FDCWD, path, b);
    case SYS_fchown: return call_of(SYS_fchownat, AT_FDCWD, path, b, c, 0);
    case SYS_fsetxattr: return call_of(SYS_setxattr, path, b, c, d, e);
    default: return call_of(SYS_removexattr, path, b);
  }
}

}  // namespace

FileCall::Name FileCall::name_at(int path_at, int error_for_dots) {
  std::string path = caller_.text_at(argument(path_at));
  if (path.empty()) fail(ENOENT);
  const std::string slashes = path.substr(path.find_last_not_of('/') + 1);
  path.resize(path.size() - slashes.size());
  Entry entry = overlay_.find(caller_.thread(), static_cast<int>(argument(path_at - 1)), path, false);
  if (entry.error != 0) fail(entry.error);
  const std::string last = path.substr(path.rfind('/') + 1);
  if (last.empty() || last == "." || last == "..") fail(error_for_dots);
  if (entry.path == rules_.scratch || entry.path == rules_.memory_scratch ||
      entry.path == kSharedMemoryFolder)
    fail(error_for_dots);
  if (rule_.action == Action::remove && !entry.exists()) fail(ENOENT);
  if (error_for_dots == EEXIST && entry.exists()) fail(EEXIST);
  if (entry.realm == Realm::user) require_writable_original(overlay_.taken_over_folder_of(entry).original);
  std::string real_path = path_for_changing(entry) + slashes;
  return {std::move(entry), std::move(real_path)};
}

Settled FileCall::create() { return redirect(name_at(rule_.path_at, EEXIST).real_path); }

Settled FileCall::link() {
  const bool is_by_descriptor = (argument(4) & AT_EMPTY_PATH) != 0 && names_no_path();
  if (!is_by_descriptor && names_no_path()) return -ENOENT;
  Entry source = is_by_descriptor ? find_descriptor(static_cast<int>(argument(0)))
                                  : find((argument(4) & AT_SYMLINK_FOLLOW) != 0);
  if (!source.exists()) return -(source.error != 0 ? source.error : ENOENT);
  const Name target = name_at(3, EEXIST);
  if (!is_nameless(source)) {
    if (source.realm != target.entry.realm) return -EXDEV;
    redirect(path_for_changing(source));
  }
  argument(3) = caller_.place(target.real_path);
  return std::nullopt;
}

// This and renaming are done here, so that other processes learn of them only once they have happened.
Settled FileCall::remove() {
  const bool removes_folder = (argument(2) & AT_REMOVEDIR) != 0;
  const auto [entry, real_path] = name_at(1, removes_folder ? EINVAL : EISDIR);
  if (removes_folder && entry.is_folder()) overlay_.forget_original(entry);
  const long result = kernel(SYS_unlinkat, AT_FDCWD, real_path, argument(2));
  if (entry.is_folder() || S_ISLNK(entry.type)) overlay_.note_moved_folders();
  return result;
}

Settled FileCall::rename() {
  const Name from = name_at(1, EBUSY);
  const Name to = name_at(3, EBUSY);
  if (!from.entry.exists()) return -ENOENT;
  if (from.entry.realm != to.entry.realm) return -EXDEV;
  const auto flags = static_cast<unsigned>(argument(4));
  if (from.entry.is_folder() && to.entry.is_folder() && !is_within(to.entry.path, from.entry.path) &&
      (flags & (RENAME_NOREPLACE | RENAME_EXCHANGE)) == 0)
    overlay_.forget_original(to.entry);
  const long result = kernel(flags == 0 ? SYS_renameat : SYS_renameat2, AT_FDCWD, from.real_path, AT_FDCWD,
                             to.real_path, flags);
  if (result == 0 && from.entry.realm == Realm::user && (from.entry.is_folder() || to.entry.is_folder()))
    overlay_.note_renamed_folder(from.entry, to.entry, (flags & RENAME_EXCHANGE) != 0);
  if (!S_ISREG(from.entry.type) || (to.entry.exists() && !S_ISREG(to.entry.type)))
    overlay_.note_moved_folders();
  return result;
}

Settled FileCall::set_attribute() {
  const bool is_by_descriptor =
      rule_.has_folder && names_no_path() && (argument(rule_.path_at) == 0 || (flags() & AT_EMPTY_PATH) != 0);
  if (!is_by_descriptor && names_no_path()) return std::nullopt;
  Entry entry = is_by_descriptor ? find_descriptor(static_cast<int>(argument(0))) : find(follows_link());
  if (is_nameless(entry)) return std::nullopt;
  // The job has deleted a file that it still has open.
  if (!entry.exists()) return is_by_descriptor ? 0 : -(entry.error != 0 ? entry.error : ENOENT);
  const std::string path = path_for_changing(entry);
  if (is_by_descriptor && S_ISLNK(entry.type)) {
    if (rule_.flags_at < 0) return -EOPNOTSUPP;
    argument(rule_.flags_at) |= AT_SYMLINK_NOFOLLOW;
  }
  return redirect(path);
}

// A descriptor that is open for reading belongs to the user's own file, and is enough for these calls.
Settled FileCall::set_attribute_of_descriptor() {
  Entry entry = find_descriptor(static_cast<int>(argument(0)));
  if (is_nameless(entry)) return std::nullopt;
  if (S_ISLNK(entry.type)) return -EBADF;
  if (!entry.exists()) return 0;
  call_ = by_path(call_, caller_.place(path_for_changing(entry)));
  return std::nullopt;
}

}  // namespace plan::view
