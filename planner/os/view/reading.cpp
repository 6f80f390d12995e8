// The calls that only read.
#include <fcntl.h>

#include <cerrno>
#include <utility>

#include "os/view/file_call.hpp"

namespace plan::view {
namespace {

struct statx_timestamp as_timestamp(const timespec& time) {
  return {.tv_sec = time.tv_sec, .tv_nsec = static_cast<uint32_t>(time.tv_nsec)};
}

void show_attributes(const struct stat& copy, struct stat& status) {
  status.st_mode = copy.st_mode;
  status.st_atim = copy.st_atim;
  status.st_mtim = copy.st_mtim;
}

void show_attributes(const struct stat& copy, struct statx& status) {
  status.stx_mode = copy.st_mode;
  status.stx_atime = as_timestamp(copy.st_atim);
  status.stx_mtime = as_timestamp(copy.st_mtim);
}

void hide_pin(struct stat& status) { --status.st_nlink; }
void hide_pin(struct statx& status) { --status.stx_nlink; }

// Makes the call here, and lets `amend` see to what it found before the caller does.
template <class Status, class Amend>
long amended_status(const Caller& caller, SystemCall call, int result_at, const std::string& path,
                    Amend amend) {
  Status status{};
  const Word address = std::exchange(call.arguments[result_at], as_word(&status));
  call.arguments[1] = as_word(path);
  checked(make(call, Pass::mediated));
  amend(status);
  caller.write(address, &status, sizeof status);
  return 0;
}

}  // namespace

Settled FileCall::look() {
  const Entry entry = find(follows_link());
  return redirect_unless_as_given(entry, path_for_reading(entry));
}

// Programs such as cp and rm check that what they open has the inode that they were told of.
Settled FileCall::give_status() {
  const Entry entry = find(follows_link());
  const std::optional<Stub> stub = stub_of(entry);
  if (!stub && !(entry.has_copy() && entry.is_folder_in_place()))
    return redirect_unless_as_given(entry, path_for_reading(entry));
  const auto give = [&](const std::string& path, auto amend) {
    return call_.number == SYS_statx ? amended_status<struct statx>(caller_, call_, 4, path, amend)
                                     : amended_status<struct stat>(caller_, call_, 2, path, amend);
  };
  if (stub && (!stub->is_large() || stub->is_patched()))
    return give(overlay_.copy_path(entry), [](auto& status) { hide_pin(status); });
  const std::optional<struct stat> copy = status_at(overlay_.copy_path(entry));
  if (!copy) return -ENOENT;
  return give(stub ? stub->original() : entry.original,
              [&](auto& status) { show_attributes(*copy, status); });
}

Settled FileCall::read_link() {
  const Entry entry = find(false);
  if (entry.realm == Entry::Realm::kernel && S_ISLNK(entry.type)) {
    const std::string target = link_target(entry.original);
    if (const std::string seen = overlay_.as_seen_while_open(target); seen != target) {
      const size_t size = std::min<size_t>(seen.size(), static_cast<uint32_t>(argument(3)));
      caller_.write(argument(2), seen.data(), size);
      return size;
    }
  }
  return redirect_unless_as_given(entry, path_for_reading(entry));
}

// The kernel names a process's folder by its real path, so one that was moved has to be entered as a copy.
Settled FileCall::enter() {
  Entry entry = find(true);
  if (entry.is_folder() && !entry.has_copy() && !entry.is_folder_in_place())
    return redirect(path_for_changing(entry));
  return redirect_unless_as_given(entry, path_for_reading(entry));
}

Settled FileCall::execute() {
  const Entry entry = find(follows_link());
  if (const std::optional<Stub> stub = stub_of(entry)) {
    require_leave();
    stub->fill();
  }
  return redirect_unless_as_given(entry, path_for_reading(entry));
}

Settled FileCall::name_working_folder() {
  const std::string real = link_target(descriptor_link(caller_.thread(), AT_FDCWD));
  const std::string seen = overlay_.as_seen_while_open(real);
  if (seen == real || !status_at(real)) return std::nullopt;
  if (seen.size() >= static_cast<size_t>(argument(1))) return -ERANGE;
  caller_.write(argument(0), seen.c_str(), seen.size() + 1);
  return seen.size() + 1;
}

}  // namespace plan::view
