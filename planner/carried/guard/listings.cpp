// The C library's calls that list a folder.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "carried/guard/interposing.hpp"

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

std::vector<dirent> items_in(const std::string& path) {
  std::vector<dirent> items;
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return items;
  while (const dirent* item = ::readdir(folder))
    std::memcpy(&items.emplace_back(), item, std::min<size_t>(item->d_reclen, sizeof(dirent)));
  ::closedir(folder);
  return items;
}

DIR* with_changes(DIR* folder) {
  if (folder == nullptr || !is_guarding()) return folder;
  attempt([&] {
    const Entry entry = find(::dirfd(folder), ".", true);
    const std::vector<dirent> changed = entry.exists() ? items_in(copy_path(entry)) : std::vector<dirent>();
    if (changed.empty()) return;
    Listing listing;
    std::set<std::string> names;
    for (const dirent& item : changed) {
      names.insert(item.d_name);
      if (!marks_removal(Path(copy_path(entry)) / item.d_name)) listing.items.push_back(item);
    }
    for (const dirent& item : items_in(entry.path)) {
      if (!names.contains(item.d_name)) listing.items.push_back(item);
    }
    const std::lock_guard held(listings().lock);
    listings().by_folder[folder] = std::move(listing);
  });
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

PLAN_INTERPOSE(DIR*, opendir, const char* path) {
  if (!is_guarding() || path[0] == '\0') return PLAN_REAL(opendir)(path);
  std::string place;
  if (!attempt([&] { place = for_looking(find(AT_FDCWD, path, true)); })) return nullptr;
  return with_changes(PLAN_REAL(opendir)(place.c_str()));
}

PLAN_INTERPOSE(DIR*, fdopendir, int descriptor) { return with_changes(PLAN_REAL(fdopendir)(descriptor)); }

PLAN_INTERPOSE(dirent*, readdir, DIR* folder) {
  Listing* listing = listing_of(folder);
  if (listing == nullptr) return PLAN_REAL(readdir)(folder);
  return listing->next < listing->items.size() ? &listing->items[listing->next++] : nullptr;
}
PLAN_INTERPOSE(dirent*, readdir64, DIR* folder) { return guarded_readdir(folder); }

PLAN_INTERPOSE(void, rewinddir, DIR* folder) {
  forget(folder);
  PLAN_REAL(rewinddir)(with_changes(folder));
}

PLAN_INTERPOSE(int, closedir, DIR* folder) {
  forget(folder);
  return PLAN_REAL(closedir)(folder);
}

}  // namespace plan::guard
