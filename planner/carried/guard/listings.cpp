// The C library's calls that list a folder.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <vector>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

struct Listing {
  std::vector<view::FolderItem> items;
  bool is_whole = false;  // A folder with changes is listed at once, and any other as it is read.
  size_t next = 0;
  dirent given{};
};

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

DIR* with_listing(DIR* folder) {
  if (folder == nullptr) return folder;
  Listing listing;
  if (auto items = mediator().changed_listing(view::kThisThread, ::dirfd(folder)))
    listing = {.items = std::move(*items), .is_whole = true};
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

PLAN_INTERPOSE(DIR*, fdopendir, int descriptor) { return with_listing(PLAN_REAL(fdopendir)(descriptor)); }

PLAN_INTERPOSE(DIR*, opendir, const char* path) {
  const int descriptor = guarded(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return descriptor < 0 ? nullptr : guarded_fdopendir(descriptor);
}

PLAN_INTERPOSE(dirent*, readdir, DIR* folder) {
  Listing* listing = listing_of(folder);
  if (listing == nullptr) return PLAN_REAL(readdir)(folder);
  if (listing->next >= listing->items.size() && !listing->is_whole) {
    // A folder that has been removed has simply come to its end.
    if (const long result = view::add_next_items(::dirfd(folder), listing->items); result != -ENOENT)
      with_errno(result);
  }
  if (listing->next >= listing->items.size()) return nullptr;
  const view::FolderItem& item = listing->items[listing->next++];
  dirent& given = listing->given;
  given = {.d_ino = item.inode,
           .d_off = static_cast<off_t>(listing->next),
           .d_reclen = sizeof given,
           .d_type = item.type};
  item.name.copy(given.d_name, sizeof given.d_name - 1);
  return &given;
}
PLAN_ALSO_AS(readdir, readdir64)

PLAN_INTERPOSE(long, telldir, DIR* folder) {
  const Listing* listing = listing_of(folder);
  return listing != nullptr ? static_cast<long>(listing->next) : PLAN_REAL(telldir)(folder);
}

PLAN_INTERPOSE(void, seekdir, DIR* folder, long position) {
  Listing* listing = listing_of(folder);
  if (listing == nullptr) return PLAN_REAL(seekdir)(folder, position);
  listing->next = position;
}

PLAN_INTERPOSE(void, rewinddir, DIR* folder) { PLAN_REAL(rewinddir)(with_listing(folder)); }

PLAN_INTERPOSE(int, closedir, DIR* folder) {
  forget(folder);
  return PLAN_REAL(closedir)(folder);
}

}  // namespace plan::guard
