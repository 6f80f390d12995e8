#include "os/view/overlay.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>

namespace plan::view {
namespace {

using Realm = Entry::Realm;

constexpr int kMostLinks = 40;  // Linux's own limit.
constexpr const char* kRenames = "/notes/renames";
constexpr int kMostRememberedDepth = 24;
constexpr size_t kMostCachedFolders = 4096;

std::string changes_in(const std::string& scratch) { return scratch + "/changes"; }
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string name_in_folder(const std::string& path) { return path.substr(path.rfind('/') + 1); }
std::string joined(const std::string& folder, const std::string& name) {
  return (folder == "/" ? folder : folder + '/') + name;
}

void make_folder(const std::string& path) {
  if (const long result = kernel(SYS_mkdirat, AT_FDCWD, path, S_IRWXU); result != -EEXIST) checked(result);
}

void mirror_folder(const std::string& scratch, const std::string& copy, const std::string& original) {
  // It appears whole, since other processes may be looking.
  const std::string draft = scratch + "/notes/draft-folder";
  make_folder(draft);
  const std::string origin = Notes(scratch, status_at(draft).value().st_ino).origin();
  kernel(SYS_unlinkat, AT_FDCWD, origin, 0);  // Left by an attempt that failed.
  checked(kernel(SYS_symlinkat, original, AT_FDCWD, origin));
  checked(kernel(SYS_renameat, AT_FDCWD, draft, AT_FDCWD, copy));
  if (const auto status = status_at(original)) take_attributes(copy, *status);
  // Another user's folder is judged by its original.
  if (const auto made = status_at(copy); made && kernel(SYS_faccessat, AT_FDCWD, original, W_OK) == 0)
    kernel(SYS_fchmodat, AT_FDCWD, copy, (made->st_mode & ALLPERMS) | (::geteuid() == 0 ? 0 : S_IRWXU));
}

void hide_original(const Entry& folder, const std::string& name) {
  make_folder(folder.notes.taken());
  const long result = kernel(SYS_mknodat, AT_FDCWD, joined(folder.notes.taken(), name), S_IFREG, 0);
  if (result != -EEXIST) checked(result);
}

// A descriptor's link in /proc may stand for a pipe, or for a file that has no name.
bool names_a_file(const std::string& target) {
  return target.starts_with('/') && (!target.ends_with(" (deleted)") || status_at(target));
}

bool is_link_of_a_process(const Entry& link) {
  return link.realm == Realm::kernel && link.path.starts_with("/proc/") && std::isdigit(link.path[6]) != 0;
}

// The tracer's own "self" is another process.
std::string target_for(pid_t thread, const Entry& link, const std::string& real_path) {
  if (thread == kThisThread) return link_target(real_path);
  if (link.path == "/proc/self") return std::to_string(thread);
  if (link.path == "/proc/thread-self") return std::to_string(thread) + "/task/" + std::to_string(thread);
  return link_target(real_path);
}

Entry blocked(Entry entry, int error) {
  entry.error = error;
  entry.type = 0;
  return entry;
}

}  // namespace

std::string descriptor_link(pid_t thread, int descriptor) {
  return "/proc/" + (thread == kThisThread ? "thread-self" : std::to_string(thread)) +
         (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor));
}

bool is_within(const std::string& path, const std::string& folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

void Overlay::lay_out(const Rules& rules) {
  for (const std::string& scratch : std::set{rules.scratch, rules.memory_scratch}) {
    make_folder(scratch + "/notes");
    mirror_folder(scratch, changes_in(scratch), "/");
  }
  const Descriptor shared(rules.scratch + "/notes/shared", O_WRONLY | O_CREAT);
  checked(kernel(SYS_ftruncate, shared.number(), sizeof(Shared)));
  if (rules.memory_scratch != rules.scratch) {
    make_folder(changes_in(rules.memory_scratch) + "/dev");
    mirror_folder(rules.memory_scratch, changes_in(rules.memory_scratch) + kSharedMemoryFolder,
                  kSharedMemoryFolder);
  }
  // A job that empties /tmp or /dev/shm must not come upon the guard.
  Overlay overlay(rules);
  for (const std::string& scratch : {rules.scratch, rules.memory_scratch})
    hide_original(overlay.taken_over_folder_of({.path = scratch}), name_in_folder(scratch));
}

Overlay::Overlay(const Rules& rules) : rules_(rules) {
  const Descriptor file(rules.scratch + "/notes/shared", O_RDWR);
  shared_ = std::bit_cast<Shared*>(
      checked(kernel(SYS_mmap, 0, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0)));
}

Overlay::~Overlay() { kernel(SYS_munmap, shared_, sizeof(Shared)); }

const std::string& Overlay::scratch_for(const std::string& path) const {
  return is_within(path, kSharedMemoryFolder) ? rules_.memory_scratch : rules_.scratch;
}

std::string Overlay::copy_path(const Entry& entry) const {
  return changes_in(scratch_for(entry.path)) + entry.path;
}

std::string Overlay::as_seen(const std::string& real_path) const {
  for (const std::string* scratch : {&rules_.scratch, &rules_.memory_scratch}) {
    if (!real_path.starts_with(*scratch)) continue;
    if (const std::string changes = changes_in(*scratch); is_within(real_path, changes))
      return real_path == changes ? "/" : real_path.substr(changes.size());
  }
  return real_path;
}

void Overlay::note_renamed_folder(const Entry& from, const Entry& to, bool is_exchange) {
  append_to(rules_.scratch + kRenames,
            from.path + '\0' + to.path + '\0' + (is_exchange ? "exchange" : "move") + '\0');
  shared_->has_renamed_folders = true;
}

std::string Overlay::as_seen_while_open(const std::string& real_path) const {
  std::string path = as_seen(real_path);
  if (path != real_path || !shared_->has_renamed_folders) return path;
  const std::vector<std::string> renames = pieces_of(bytes_at(rules_.scratch + kRenames), '\0');
  for (size_t at = 0; at + 2 < renames.size(); at += 3) {
    const std::string& from = renames[at];
    const std::string& to = renames[at + 1];
    if (is_within(path, from)) {
      path.replace(0, from.size(), to);
    } else if (renames[at + 2] == "exchange" && is_within(path, to)) {
      path.replace(0, to.size(), from);
    }
  }
  return path;
}

Entry Overlay::root() const {
  const std::optional<struct stat> copy = status_at(changes_in(rules_.scratch));
  if (!copy) fail(EIO);
  return {.original = "/", .notes = Notes(rules_.scratch, copy->st_ino), .type = S_IFDIR};
}

Entry Overlay::step(const Entry& folder, const std::string& name) const {
  Entry entry{.path = folder.path + '/' + name, .realm = folder.realm, .is_as_given = folder.is_as_given};
  if (entry.path == rules_.scratch || entry.path == rules_.memory_scratch)
    return {entry.path, entry.path, {}, S_IFDIR, Realm::scratch, 0, entry.is_as_given};
  if (entry.realm == Realm::scratch && as_seen(entry.path) == "/") {
    entry = root();
    entry.is_as_given = false;
    return entry;
  }
  if (entry.path == "/proc" || entry.path == "/sys") entry.realm = Realm::kernel;
  struct stat status {};
  if (folder.has_copy() || entry.path == kSharedMemoryFolder) {
    const long result = kernel(SYS_newfstatat, AT_FDCWD, copy_path(entry), &status, AT_SYMLINK_NOFOLLOW);
    if (result == -EACCES) return blocked(entry, EACCES);
    if (result == 0) {
      entry.notes = Notes(scratch_for(entry.path), status.st_ino);
      entry.type = status.st_mode & S_IFMT;
      if (entry.is_folder()) entry.original = link_target(entry.notes.origin());
      entry.is_as_given = entry.is_as_given && entry.is_folder_in_place();
      return entry;
    }
  }
  if (folder.original.empty()) return entry;
  std::string original = joined(folder.original, name);
  const long result = kernel(SYS_newfstatat, AT_FDCWD, original, &status, AT_SYMLINK_NOFOLLOW);
  if (result < 0) return result == -ENOENT ? entry : blocked(entry, static_cast<int>(-result));
  if (folder.has_copy() && status_at(joined(folder.notes.taken(), name))) {
    entry.is_as_given = false;
    return entry;
  }
  entry.original = std::move(original);
  entry.type = status.st_mode & S_IFMT;
  return entry;
}

Entry Overlay::walk(pid_t thread, Entry entry, std::string rest, bool follows_link,
                    bool& is_repeatable) const {
  const auto restart = [&](const std::string& path) {
    const bool is_as_given = entry.is_as_given;
    entry = root();
    entry.is_as_given = is_as_given;
    rest.insert(0, path);
  };
  int links = 0;
  for (size_t start = 0; (start = rest.find_first_not_of('/')) != std::string::npos;) {
    if (!entry.is_folder()) return blocked(entry, entry.exists() ? ENOTDIR : ENOENT);
    const size_t end = std::min(rest.find('/', start), rest.size());
    const std::string name = rest.substr(start, end - start);
    rest.erase(0, end);
    if (name == "..") restart(folder_of(entry.path));
    if (name == "." || name == "..") continue;
    Entry next = step(entry, name);
    is_repeatable = is_repeatable && next.realm == Realm::user;
    if (next.error != 0) return next;
    if (!S_ISLNK(next.type) || (!follows_link && rest.empty())) {
      entry = std::move(next);
      continue;
    }
    if (++links > kMostLinks) return blocked(next, ELOOP);
    const std::string target = target_for(thread, next, next.has_copy() ? copy_path(next) : next.original);
    if (is_link_of_a_process(next) && !names_a_file(target))
      return rest.empty() ? next : blocked(next, ENOENT);
    const std::string seen = is_link_of_a_process(next) ? as_seen_while_open(target) : target;
    entry.is_as_given = next.is_as_given && seen == target;
    if (seen.starts_with('/')) {
      restart(seen);
    } else {
      rest.insert(0, seen);
    }
  }
  return !rest.empty() && entry.exists() && !entry.is_folder() ? blocked(entry, ENOTDIR) : entry;
}

// Most calls name a file in a folder that an earlier one has walked to.
Entry Overlay::find_folder(pid_t thread, const std::string& path) {
  bool is_repeatable = true;
  // A long path would take much of a thread's stack.
  if (std::ranges::count(path, '/') > kMostRememberedDepth || is_cache_taken_.test_and_set())
    return walk(thread, root(), path, true, is_repeatable);
  struct Release {
    std::atomic_flag& flag;
    ~Release() { flag.clear(); }
  } const release{is_cache_taken_};
  const uint64_t generation = shared_->generation;
  if (generation != cached_generation_ || cached_folders_.size() > kMostCachedFolders)
    cached_folders_.clear();
  cached_generation_ = generation;
  return remembered_folder(thread, path, is_repeatable);
}

// `path` ends in a slash.
Entry Overlay::remembered_folder(pid_t thread, const std::string& path, bool& is_repeatable) {
  if (const auto cached = cached_folders_.find(path); cached != cached_folders_.end()) return cached->second;
  const size_t name_at = path.rfind('/', path.size() - 2);
  Entry folder = path == "/" ? root() : remembered_folder(thread, path.substr(0, name_at + 1), is_repeatable);
  if (path != "/" && folder.error == 0)
    folder = walk(thread, folder, path.substr(name_at), true, is_repeatable);
  if (is_repeatable && folder.is_folder()) cached_folders_.emplace(path, folder);
  return folder;
}

Entry Overlay::find(pid_t thread, int folder, const std::string& path, bool follows_link) {
  std::string seen = as_seen(path);
  bool is_as_given = seen.size() == path.size();
  if (!path.starts_with('/')) {
    const std::string start = link_target(descriptor_link(thread, folder));
    if (!names_a_file(start))
      return blocked({}, start.empty() ? EBADF : start.starts_with('/') ? ENOENT : ENOTDIR);
    const std::string seen_start = as_seen_while_open(start);
    seen = joined(seen_start, path);
    is_as_given = seen_start == start;
  }
  const size_t name_at = seen.rfind('/');
  Entry entry = find_folder(thread, seen.substr(0, name_at + 1));
  entry.is_as_given = entry.is_as_given && is_as_given;
  bool is_repeatable = false;
  return entry.error != 0 ? entry
                          : walk(thread, std::move(entry), seen.substr(name_at), follows_link, is_repeatable);
}

bool Overlay::is_in_untouched_folder(std::string_view path) {
  const size_t name_at = path.rfind('/') + 1;
  // The parent may hold changes, and so may /dev/shm, which has a tree of its own.
  if (path.substr(name_at) == ".." || path.substr(name_at) == "shm" || is_cache_taken_.test_and_set())
    return false;
  const auto cached = cached_folders_.find(path.substr(0, name_at));
  const bool is_untouched = cached_generation_ == shared_->generation && cached != cached_folders_.end() &&
                            cached->second.is_as_given && !cached->second.has_copy();
  is_cache_taken_.clear();
  return is_untouched;
}

std::vector<FolderItem> Overlay::list(const Entry& folder) const {
  std::vector<FolderItem> items =
      folder.original.empty() ? std::vector<FolderItem>() : items_in(folder.original);
  if (!folder.has_copy()) return items;
  const std::vector<FolderItem> copies = items_in(copy_path(folder));
  std::set<std::string> hidden;
  for (const std::vector<FolderItem>& side : {copies, items_in(folder.notes.taken())}) {
    for (const FolderItem& item : side) hidden.insert(item.name);
  }
  std::erase_if(items, [&](const FolderItem& item) { return hidden.contains(item.name); });
  items.insert(items.begin(), copies.begin(), copies.end());
  return items;
}

Entry Overlay::taken_over_folder_of(const Entry& entry) {
  Entry folder = find_folder(kThisThread, folder_of(entry.path) + '/');
  if (!folder.is_folder()) fail(ENOENT);
  take_over(folder);
  return folder;
}

void Overlay::copy(const Entry& entry) const {
  const std::string path = copy_path(entry);
  const std::optional<struct stat> status = status_at(entry.original);
  if (!status) fail(ENOENT);
  switch (entry.type) {
    case S_IFDIR: return mirror_folder(scratch_for(entry.path), path, entry.original);
    case S_IFREG: return Stub::create(scratch_for(entry.path), path, entry.original, *status);
    case S_IFLNK: checked(kernel(SYS_symlinkat, link_target(entry.original), AT_FDCWD, path)); break;
    case S_IFIFO:
    case S_IFSOCK: checked(kernel(SYS_mknodat, AT_FDCWD, path, entry.type, 0)); break;
    default: fail(EPERM);  // A device.
  }
  take_attributes(path, *status);
}

void Overlay::take_over(Entry& entry) {
  if (entry.has_copy() || entry.realm == Realm::scratch) return;
  if (entry.realm == Realm::kernel) fail(EACCES);
  const Entry folder = taken_over_folder_of(entry);
  const std::string name = name_in_folder(entry.path);
  entry = step(folder, name);  // It may have been taken over since it was found.
  if (entry.has_copy() || !entry.exists()) return;
  {
    const QuietWrite quiet(copy_path(folder));
    copy(entry);
  }
  hide_original(folder, name);
  entry = step(folder, name);
  if (entry.is_folder()) note_moved_folders();
}

void Overlay::forget_original(const Entry& folder) {
  if (!folder.has_copy()) return;
  if (std::ranges::any_of(list(folder),
                          [](const FolderItem& item) { return item.name != "." && item.name != ".."; }))
    fail(ENOTEMPTY);
  kernel(SYS_unlinkat, AT_FDCWD, folder.notes.origin(), 0);
  for (const FolderItem& item : items_in(folder.notes.taken()))
    kernel(SYS_unlinkat, AT_FDCWD, joined(folder.notes.taken(), item.name), 0);
  note_moved_folders();
}

}  // namespace plan::view
