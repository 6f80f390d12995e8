#include "os/view/file_call.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace plan::view {

void require_writable_original(const std::string& original) {
  const std::optional<struct stat> status = status_at(original);
  const long result = status ? kernel(SYS_faccessat, AT_FDCWD, original, W_OK) : 0;
  // The job may have changed the mode of its own.
  if (result == -EROFS || (result < 0 && status.value().st_uid != ::geteuid())) checked(result);
}

Settled FileCall::mediate() {
  switch (rule_.action) {
    case Action::name_working_folder: return name_working_folder();
    case Action::link: return link();
    case Action::set_attribute: return set_attribute();
    case Action::set_attribute_of_descriptor: return set_attribute_of_descriptor();
    default: break;
  }
  if (names_no_path()) return std::nullopt;
  switch (rule_.action) {
    case Action::status: return give_status();
    case Action::read_link: return read_link();
    case Action::enter: return enter();
    case Action::execute: return execute();
    case Action::open: return open();
    case Action::truncate: return truncate();
    case Action::create: return create();
    case Action::remove: return remove();
    case Action::rename: return rename();
    default: return look();
  }
}

bool FileCall::follows_link() {
  return rule_.flags_at != CallRule::kStaysOnLink && (flags() & AT_SYMLINK_NOFOLLOW) == 0;
}

bool FileCall::names_no_path() {
  return argument(rule_.path_at) == 0 || caller_.value_at<char>(argument(rule_.path_at)) == '\0';
}

Entry FileCall::find(bool follows_link) {
  const int folder = rule_.has_folder ? static_cast<int>(argument(rule_.path_at - 1)) : AT_FDCWD;
  return overlay_.find(caller_.thread(), folder, caller_.text_at(argument(rule_.path_at)), follows_link);
}

Entry FileCall::find_descriptor(int descriptor) {
  const std::string link = descriptor_link(caller_.thread(), descriptor);
  const std::string target = link_target(link);
  if (target.empty()) fail(EBADF);
  // It may be open on a link itself.
  const bool has_name = target.starts_with('/') && status_at(target);
  return overlay_.find(caller_.thread(), AT_FDCWD, has_name ? overlay_.as_seen_while_open(target) : link,
                       false);
}

std::string FileCall::path_for_reading(const Entry& entry) const {
  return entry.has_copy() && !entry.is_folder_in_place() ? overlay_.copy_path(entry) : entry.original;
}

std::string FileCall::path_for_changing(Entry& entry) {
  if (entry.error != 0) fail(entry.error);
  require_leave();
  overlay_.take_over(entry);
  return entry.realm == Entry::Realm::scratch ? entry.path : overlay_.copy_path(entry);
}

std::optional<Stub> FileCall::stub_of(const Entry& entry) const {
  return entry.has_copy() && S_ISREG(entry.type) ? Stub::of(entry.notes) : std::nullopt;
}

void FileCall::require_leave() const {
  if (!may_change_) throw NeedsLeaveToChange();
}

Settled FileCall::redirect(const std::string& real_path) {
  argument(rule_.path_at) = caller_.place(real_path);
  return std::nullopt;
}

// The job's own path is kept where it will do, since a program can tell by which path it was started.
Settled FileCall::redirect_unless_as_given(const Entry& entry, const std::string& real_path) {
  if (!entry.exists()) return -(entry.error != 0 ? entry.error : ENOENT);
  return entry.is_as_given ? std::nullopt : redirect(real_path);
}

}  // namespace plan::view
