#pragma once

#include <atomic>
#include <unordered_map>

#include "os/view/rules.hpp"
#include "os/view/stub.hpp"

namespace plan::view {

inline constexpr pid_t kThisThread = 0;

// A name as the job sees it.
struct Entry {
  enum class Realm {
    user,     // It changes only as a copy.
    scratch,  // The guard's own, which changes in place.
    kernel,   // Under /proc or /sys.
  };

  std::string path;  // Absolute, and through no link. The root's is empty.
  // The user's file or folder behind it. A folder's shows through its copy, and a file with a copy has none.
  std::string original;
  Notes notes;      // Of its copy, if it has one.
  mode_t type = 0;  // S_IFDIR and so on; 0 where there is nothing by that name.
  Realm realm = Realm::user;
  int error = 0;  // Why the way to it is blocked.
  // The kernel would take the job's own path to the same place.
  bool is_as_given = true;

  bool exists() const { return type != 0; }
  bool has_copy() const { return !notes.stem.empty(); }
  bool is_folder() const { return S_ISDIR(type); }
  // A folder of the user's that is still where it was. It keeps its inode, whatever happens inside.
  bool is_folder_in_place() const { return is_folder() && original == (path.empty() ? "/" : path); }
};

// The user's files with the job's changes laid over them. The changes are a tree of copies in the scratch
// folder, each under its full path. Before a name is changed it is taken over: it gets a copy, and the user's
// file of that name stops showing. The job's own call then runs on the copy, so the kernel judges it.
class Overlay {
 public:
  // Makes the empty tree, in place of any earlier one that has been cleared away.
  static void lay_out(const Rules& rules);

  explicit Overlay(const Rules& rules);
  ~Overlay();
  Overlay(const Overlay&) = delete;
  Overlay& operator=(const Overlay&) = delete;

  // `folder` is a descriptor of that thread's or AT_FDCWD, as for openat.
  Entry find(pid_t thread, int folder, const std::string& path, bool follows_link);
  // Whether the path's folder is known to be the user's, with no change of the job's in it or on the way
  // there. It allocates nothing and makes no call, so it says no where `find` has not been yet.
  bool is_in_untouched_folder(std::string_view path);
  std::vector<FolderItem> list(const Entry& folder) const;
  std::string copy_path(const Entry& entry) const;  // Where its copy is, or would be.
  std::string as_seen(const std::string& real_path) const;
  // The same for what a process has open. That may be in a folder of the user's which the job has since
  // moved.
  std::string as_seen_while_open(const std::string& real_path) const;
  bool has_patched_files() const { return shared_->has_patched_files; }

  // The rest change the overlay, which only one process may do at a time. They throw std::system_error.

  void take_over(Entry& entry);  // Afterwards an entry that exists has a copy, and so has its folder.
  Entry taken_over_folder_of(const Entry& entry);
  // Before a folder is removed or replaced, since its inode may be reused. It must look empty.
  void forget_original(const Entry& folder);
  void note_renamed_folder(const Entry& from, const Entry& to, bool is_exchange);
  void note_moved_folders() { ++shared_->generation; }
  void note_patched_file() { shared_->has_patched_files = true; }

 private:
  // In memory that all the job's processes share.
  struct Shared {
    std::atomic<uint64_t> generation;  // Counts the changes after which a path may lead to another folder.
    std::atomic<bool> has_patched_files;
    std::atomic<bool> has_renamed_folders;
  };

  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  const std::string& scratch_for(const std::string& path) const;
  Entry root() const;
  Entry step(const Entry& folder, const std::string& name) const;
  Entry walk(pid_t thread, Entry entry, std::string rest, bool follows_link, bool& is_repeatable) const;
  Entry find_folder(pid_t thread, const std::string& path);
  Entry remembered_folder(pid_t thread, const std::string& path, bool& is_repeatable);
  void copy(const Entry& entry) const;

  const Rules& rules_;
  Shared* shared_;
  // Never waited for, since a signal's handler or a forked child may find it taken.
  std::atomic_flag is_cache_taken_;
  uint64_t cached_generation_ = 0;
  std::unordered_map<std::string, Entry, TextHash, std::equal_to<>> cached_folders_;
};

std::string descriptor_link(pid_t thread, int descriptor);  // In /proc. AT_FDCWD is the working folder.
bool is_within(const std::string& path, const std::string& folder);  // Or is that folder.

}  // namespace plan::view
