// The calls that get at a file's bytes.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "os/view/file_call.hpp"

namespace plan::view {
namespace {

// A process may name its threads and the like, and a driver has files of its own. The rest are the machine's
// settings, such as the drop_caches that start scripts write to.
bool is_the_jobs_to_write(const Entry& kernel_file) {
  const std::string& path = kernel_file.path;
  return path.starts_with("/proc/") && (std::isdigit(path[6]) != 0 || path.starts_with("/proc/driver/"));
}

}  // namespace

Settled FileCall::open() {
  const int flags = static_cast<int>(argument(2));
  const bool is_exclusive = (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0;
  if (const std::string path = (flags & (O_CREAT | O_PATH)) == O_CREAT ? caller_.text_at(argument(1)) : "";
      path.ends_with('/')) {
    const std::string bare = path.substr(0, path.find_last_not_of('/') + 1);
    const int error = overlay_.find(caller_.thread(), static_cast<int>(argument(0)), bare, false).error;
    return -(error != 0 ? error : EISDIR);
  }
  Entry entry = find((flags & O_NOFOLLOW) == 0 && !is_exclusive);
  if (rules_.notes_openings && (flags & O_TRUNC) == 0 && (entry.exists() || (flags & O_CREAT) == 0))
    note_opening(entry);
  if (entry.error != 0) return -entry.error;
  if ((flags & O_PATH) != 0) return redirect_unless_as_given(entry, path_for_reading(entry));
  if (is_exclusive && entry.exists()) return -EEXIST;
  if (entry.exists() && (flags & O_TMPFILE) == O_TMPFILE) {
    require_writable_original(entry.original);
    return redirect(path_for_changing(entry));
  }
  if (!entry.exists() && (flags & O_CREAT) != 0) {
    if (entry.realm == Entry::Realm::user)
      require_writable_original(overlay_.taken_over_folder_of(entry).original);
    return redirect(path_for_changing(entry));
  }
  if (entry.exists() && opens_for_changing(flags & ~O_CREAT))
    return open_for_changing(std::move(entry), flags);
  if (entry.is_folder() && (flags & O_CREAT) != 0) return -EISDIR;
  argument(2) &= ~O_CREAT;
  return open_for_reading(std::move(entry));
}

// By the name that was asked for, since a link on the way may come to lead elsewhere.
void FileCall::note_opening(const Entry& entry) {
  if (entry.realm != Entry::Realm::user || entry.is_folder() || entry.has_copy()) return;
  std::string path = caller_.text_at(argument(1));
  if (!path.starts_with('/'))
    path.insert(0, overlay_.find(caller_.thread(), static_cast<int>(argument(0)), ".", true).path + "/");
  append_to(rules_.openings_path(), path + '\0');
}

Settled FileCall::open_for_reading(Entry entry) {
  // As for entering it.
  if (entry.is_folder() && !entry.has_copy() && !entry.is_folder_in_place())
    return redirect(path_for_changing(entry));
  if (const std::optional<Stub> stub = stub_of(entry)) {
    if (stub->is_large() && !stub->is_patched()) return redirect(stub->original());
    require_leave();
    prepare_stub(*stub, true, true);
  }
  return redirect_unless_as_given(entry, path_for_reading(entry));
}

Settled FileCall::open_for_changing(Entry entry, int flags) {
  if (entry.is_folder()) return -EISDIR;
  if (entry.realm == Entry::Realm::kernel) {
    checked(kernel(SYS_faccessat, AT_FDCWD, entry.original, W_OK));
    if (!is_the_jobs_to_write(entry)) return redirect("/dev/null");
    return redirect_unless_as_given(entry, entry.original);
  }
  if (S_ISLNK(entry.type)) return -ELOOP;
  if (S_ISBLK(entry.type)) return -EACCES;
  // A GPU, a terminal or a pipe holds nothing to lose.
  if (!S_ISREG(entry.type)) return redirect_unless_as_given(entry, path_for_reading(entry));
  if ((flags & O_DIRECTORY) != 0) return -ENOTDIR;
  const std::string path = path_for_changing(entry);
  if (const std::optional<Stub> stub = stub_of(entry)) {
    require_writable_original(stub->original());
    checked(kernel(SYS_faccessat, AT_FDCWD, path, W_OK));
    prepare_stub(*stub, (flags & O_TRUNC) == 0, (flags & (O_ACCMODE | O_APPEND)) != (O_WRONLY | O_APPEND));
  }
  return redirect(path);
}

// Appending needs none of the earlier bytes, so any program can do that to a patched file.
void FileCall::prepare_stub(const Stub& stub, bool keeps_content, bool reaches_content) {
  if (!keeps_content) return stub.forget_original();
  if (!stub.is_large() || (reaches_content && !caller_.has_library())) return stub.fill();
  overlay_.note_patched_file();
  stub.begin_patching();
}

Settled FileCall::truncate() {
  Entry entry = find(true);
  if (!entry.exists()) return -(entry.error != 0 ? entry.error : ENOENT);
  if (!S_ISREG(entry.type) || argument(1) < 0) return entry.is_folder() ? -EISDIR : -EINVAL;
  const std::string path = path_for_changing(entry);
  if (const std::optional<Stub> stub = stub_of(entry)) {
    require_writable_original(stub->original());
    checked(kernel(SYS_faccessat, AT_FDCWD, path, W_OK));
    prepare_stub(*stub, argument(1) > 0, false);
    if (stub->is_patched()) stub->drop_from(argument(1));
  }
  return redirect(path);
}

}  // namespace plan::view
