#include "carried/guard/overlay.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <set>

namespace plan::guard {
namespace {

namespace fs = std::filesystem;
using State = Entry::State;

// A removed name is a link to this, which cannot exist.
constexpr const char* kRemoved = "/proc/removed-in-this-trial";
// A data set that is opened for writing would otherwise fill the disk.
constexpr uintmax_t kMostCopiedBytes = uintmax_t{4} << 30;
constexpr int kMostLinks = 40;  // Linux's own limit.

thread_local int unguarded_depth = 0;

std::string changes() { return scratch() + "/changes"; }

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

bool is_exempt(const std::string& path) {
  return path == "/dev" || path == "/proc" || path == "/sys" || path == scratch();
}

fs::file_type type_at(const std::string& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

bool is_there(fs::file_type type) { return type != fs::file_type::not_found && type != fs::file_type::none; }

// One step down from a folder, which may have a real side, a changed side or both.
struct Walk {
  Entry entry;
  bool has_original = true;
  bool has_copy = true;

  void enter(std::string_view name) {
    (entry.path += '/') += name;
    const fs::file_type copy = has_copy ? type_at(copy_path(entry)) : fs::file_type::not_found;
    const fs::file_type original = has_original ? type_at(entry.path) : fs::file_type::not_found;
    has_copy = is_there(copy);
    has_original =
        is_there(original) && (!has_copy || (copy == fs::file_type::directory && copy == original));
    entry.type = has_original ? original : copy;
    entry.state = has_original ? State::original : has_copy ? State::changed : State::absent;
    if (copy == fs::file_type::symlink && marks_removal(copy_path(entry))) entry.state = State::removed;
  }
};

Entry find_absolute(const std::string& path, bool follows_link, int links) {
  Walk walk;
  Entry& entry = walk.entry;
  for (size_t start = path.find_first_not_of('/'); start != std::string::npos;) {
    const size_t end = std::min(path.find('/', start), path.size());
    const std::string name = path.substr(start, end - start);
    const std::string folder = entry.path;
    const std::string rest = path.substr(end);
    start = path.find_first_not_of('/', end);
    if (name == ".") continue;
    if (name == "..") return find_absolute(folder.substr(0, folder.rfind('/')) + rest, follows_link, links);
    walk.enter(name);
    if (is_exempt(entry.path)) return {.path = entry.path + rest, .state = State::exempt};
    if (entry.exists() && entry.type == fs::file_type::symlink && (follows_link || !rest.empty())) {
      if (links == kMostLinks) fail(ELOOP);
      const Path target = Path(folder + '/') / fs::read_symlink(for_looking(entry));
      return find_absolute(target.string() + rest, follows_link, links + 1);
    }
    if (!rest.empty() && entry.exists() && !entry.is_folder()) fail(ENOTDIR);
    if (start != std::string::npos && !entry.exists()) return {.path = path, .state = State::unreachable};
  }
  if (entry.path.empty()) entry.path = "/";
  return entry;
}

Entry child(const Entry& folder, const std::string& name) {
  return find_absolute(folder.path + '/' + name, false, 0);
}

std::set<std::string> names_in(const Entry& folder) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const std::string& side : {folder.path, copy_path(folder)}) {
    for (const auto& item : fs::directory_iterator(side, ignored)) names.insert(item.path().filename());
  }
  std::erase_if(names, [&](const std::string& name) { return child(folder, name).state == State::removed; });
  return names;
}

// Other processes may be doing the same, so the copy appears whole and only once.
void copy_file(const Entry& entry, bool keeps_content) {
  if (keeps_content && fs::file_size(entry.path) > kMostCopiedBytes) {
    std::fprintf(stderr, "plan: %s is opened for writing, and is too large to copy for a trial\n",
                 entry.path.c_str());
    fail(EFBIG);
  }
  const std::string draft = scratch() + "/copy-" + std::to_string(::syscall(SYS_gettid));
  if (keeps_content) {
    fs::copy_file(entry.path, draft, fs::copy_options::overwrite_existing);
    fs::last_write_time(draft, fs::last_write_time(entry.path));
  } else {
    ::close(::creat(draft.c_str(), static_cast<mode_t>(fs::status(entry.path).permissions())));
  }
  std::error_code already_there;
  fs::create_hard_link(draft, copy_path(entry), already_there);
  fs::remove(draft);
}

void make_room_for(const Entry& entry) { fs::create_directories(Path(copy_path(entry)).parent_path()); }

void hide_original(const Entry& entry) {
  if (entry.state == State::exempt || !is_there(type_at(entry.path))) return;
  make_room_for(entry);
  fs::create_symlink(kRemoved, copy_path(entry));
}

}  // namespace

std::string variable(const char* name) {
  const char* value = reinterpret_cast<decltype(&::getenv)>(::dlsym(RTLD_NEXT, "getenv"))(name);
  return value != nullptr ? value : "";
}

// Never destroyed, since files are still written while a process ends.
const std::string& scratch() {
  static const auto* const folder = new std::string(variable("PLAN_TRIAL_SCRATCH"));
  return *folder;
}

Unguarded::Unguarded() { ++unguarded_depth; }
Unguarded::~Unguarded() { --unguarded_depth; }
bool is_guarding() { return unguarded_depth == 0 && !scratch().empty(); }

Entry find(int folder, const char* path, bool follows_link) {
  if (path[0] == '/') return find_absolute(as_seen(path), follows_link, 0);
  const Path start =
      folder == AT_FDCWD ? fs::current_path() : fs::read_symlink("/proc/self/fd/" + std::to_string(folder));
  return find_absolute(as_seen(start) + '/' + path, follows_link, 0);
}

std::string as_seen(const std::string& real_path) {
  return real_path.starts_with(changes() + '/') ? real_path.substr(changes().size()) : real_path;
}

std::string copy_path(const Entry& entry) { return changes() + entry.path; }

bool marks_removal(const Path& copy) {
  std::error_code no_link;
  return fs::read_symlink(copy, no_link) == kRemoved;
}

std::string for_looking(const Entry& entry) {
  switch (entry.state) {
    case State::original:
    case State::exempt: return entry.path;
    case State::changed: return copy_path(entry);
    default: return std::string(kRemoved) + "/file";
  }
}

std::string for_changing(const Entry& entry, bool keeps_content) {
  if (entry.state != State::original) return for_looking(entry);
  make_room_for(entry);
  switch (entry.type) {
    case fs::file_type::regular: copy_file(entry, keeps_content); break;
    case fs::file_type::directory: fs::create_directory(copy_path(entry)); break;
    case fs::file_type::symlink: fs::copy_symlink(entry.path, copy_path(entry)); break;
    default: return entry.path;  // A pipe or a socket holds nothing to lose.
  }
  return copy_path(entry);
}

std::string for_creating(const Entry& entry, bool keeps_content) {
  if (entry.state != State::absent && entry.state != State::removed)
    return for_changing(entry, keeps_content);
  make_room_for(entry);
  if (marks_removal(copy_path(entry))) fs::remove(copy_path(entry));
  return copy_path(entry);
}

void make_folder(const Entry& entry, unsigned mode) {
  if (entry.exists()) fail(EEXIST);
  if (::mkdir(for_creating(entry).c_str(), mode) != 0) fail(errno);
  if (entry.state == State::exempt) return;
  // It may take the place of one that was removed, whose files stay so.
  std::error_code none;
  for (const auto& item : fs::directory_iterator(entry.path, none)) hide_original({.path = item.path()});
}

void remove(const Entry& entry, bool as_folder) {
  if (entry.state == State::exempt) {
    if (::unlinkat(AT_FDCWD, entry.path.c_str(), as_folder ? AT_REMOVEDIR : 0) != 0) fail(errno);
    return;
  }
  if (!entry.exists()) fail(ENOENT);
  if (entry.is_folder() != as_folder) fail(as_folder ? ENOTDIR : EISDIR);
  if (as_folder && !names_in(entry).empty()) fail(ENOTEMPTY);
  fs::remove_all(copy_path(entry));
  hide_original(entry);
}

void move(const Entry& from, const Entry& to) {
  if (!from.exists() && from.state != State::exempt) fail(ENOENT);
  if (from.path == to.path) return;
  if (to.path.starts_with(from.path + '/')) fail(EINVAL);
  const bool is_folder = type_at(for_looking(from)) == fs::file_type::directory;
  if (to.exists() && to.is_folder() != is_folder) fail(is_folder ? ENOTDIR : EISDIR);
  if (!is_folder) {
    const std::string target = for_creating(to, false);
    fs::rename(for_changing(from), target);
    return hide_original(from);
  }
  if (to.state == State::exempt ? fs::exists(to.path) : to.exists()) remove(to, true);
  make_folder(find_absolute(to.path, false, 0), ACCESSPERMS);
  for (const std::string& name : names_in(from)) move(child(from, name), child(to, name));
  remove(from, true);
}

}  // namespace plan::guard
