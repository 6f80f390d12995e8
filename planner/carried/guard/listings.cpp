// The C library's calls that list a folder.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

struct Listing {
  std::vector<dirent> items;
  size_t next = 0;
};

// Of the open folders that hold changes. The others are read as they are.
struct Listings {
  std::mutex lock;
  std::map<DIR*, Listing> by_folder;
};

Listings& listings() {
  static Listings* const kept = [] {
    const auto unlock = [] { listings().lock.unlock(); };
    ::pthread_atfork([] { listings().lock.lock(); }, unlock, unlock);
    return new Listings;
  }();
  return *kept;
}

DIR* with_changes(DIR* folder) {
  if (folder == nullptr) return folder;
  const auto items = mediator().changed_listing(::getpid(), ::dirfd(folder));
  if (!items) return folder;
  Listing listing;
  for (const view::FolderItem& item : *items) {
    dirent& entry = listing.items.emplace_back(
        dirent{.d_ino = item.inode, .d_reclen = sizeof(dirent), .d_type = item.type});
    item.name.copy(entry.d_name, sizeof entry.d_name - 1);
  }
  const std::lock_guard held(listings().lock);
  listings().by_folder[folder] = std::move(listing);
  return folder;
}

void forget(DIR* folder) {
  const std::lock_guard held(listings().lock);
  listings().by_folder.erase(folder);
}

Listing* listing_of(DIR* folder) {
  const std::lock_guard held(listings().lock);
  const auto found = listings().by_folder.find(folder);
  return found == listings().by_folder.end() ? nullptr : &found->second;
}

}  // namespace

PLAN_INTERPOSE(DIR*, fdopendir, int descriptor) { return with_changes(PLAN_REAL(fdopendir)(descriptor)); }

PLAN_INTERPOSE(DIR*, opendir, const char* path) {
  const int descriptor = guarded(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return descriptor < 0 ? nullptr : guarded_fdopendir(descriptor);
}

PLAN_INTERPOSE(dirent*, readdir, DIR* folder) {
  Listing* listing = listing_of(folder);
  if (listing == nullptr) return PLAN_REAL(readdir)(folder);
  return listing->next < listing->items.size() ? &listing->items[listing->next++] : nullptr;
}
PLAN_ALSO_AS(readdir, readdir64)

PLAN_INTERPOSE(void, rewinddir, DIR* folder) {
  forget(folder);
  PLAN_REAL(rewinddir)(with_changes(folder));
}

PLAN_INTERPOSE(int, closedir, DIR* folder) {
  forget(folder);
  return PLAN_REAL(closedir)(folder);
}

}  // namespace plan::guard
