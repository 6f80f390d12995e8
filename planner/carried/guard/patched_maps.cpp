#include "carried/guard/patched_maps.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <list>
#include <mutex>
#include <system_error>

#include "carried/guard/patched_files.hpp"
#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

using view::ByteRange;
using view::checked;
using view::kernel;
using view::Stub;
using view::Word;

constexpr ByteRange kWholeFile{0, INT64_MAX / 2};

struct SharedMap {
  Stub file;
  ByteRange range;
  Word address_of_file;  // Where the file's first byte would be.
  int protection;

  bool is_of(const Stub& other) const { return file.notes().stem == other.notes().stem; }
  ByteRange part_at(Word address, size_t size) const {
    return range.within({address - address_of_file, address - address_of_file + static_cast<off_t>(size)});
  }

  void lay(ByteRange part, int descriptor, int sharing) const {
    checked(kernel(SYS_mmap, address_of_file + part.start, part.size(), protection,
                   sharing | MAP_FIXED | MAP_NORESERVE, descriptor, part.start));
  }

  void show_copy(ByteRange part) const {
    part = range.within(Stub::blocks_around(part));
    if (part.size() > 0)
      lay(part,
          view::Descriptor(file.notes().pin(), (protection & PROT_WRITE) != 0 ? O_RDWR : O_RDONLY).number(),
          MAP_SHARED);
  }
};

std::atomic<bool> has_shared_maps;

struct SharedMaps {
  std::recursive_mutex lock;  // An allocator may unmap while we allocate.
  std::list<SharedMap> all;
};

void save_all_stores();

SharedMaps& shared_maps() {
  static SharedMaps* const kept = [] {
    const auto before_fork = [] {
      shared_maps().lock.lock();
      save_all_stores();
    };
    // In the child the lock belongs to a thread that is not there.
    ::pthread_atfork(
        before_fork, [] { shared_maps().lock.unlock(); },
        [] { new (&shared_maps().lock) std::recursive_mutex; });
    return new SharedMaps;
  }();
  return *kept;
}

// A page of a private map stops being the file's when it is stored in. The bits are those of the kernel's
// Documentation/admin-guide/mm/pagemap.rst.
std::vector<ByteRange> stored_pages(const SharedMap& map, ByteRange part) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kOfAFile = uint64_t{1} << 61;
  constexpr off_t kPagesAtOnce = 1 << 16;
  const off_t page_bytes = ::getpagesize();
  const view::Descriptor page_table("/proc/self/pagemap", O_RDONLY);
  std::vector<ByteRange> stored;
  for (off_t at = part.start; at < part.end;) {
    std::vector<uint64_t> pages(std::min(kPagesAtOnce, (part.end - at + page_bytes - 1) / page_bytes));
    checked(kernel(SYS_pread64, page_table.number(), pages.data(), pages.size() * sizeof(uint64_t),
                   (map.address_of_file + at) / page_bytes * sizeof(uint64_t)));
    for (const uint64_t page : pages) {
      if ((page & kPresentOrSwapped) != 0 && (page & kOfAFile) == 0) {
        if (stored.empty() || stored.back().end != at) stored.push_back({at, at});
        stored.back().end += page_bytes;
      }
      at += page_bytes;
    }
  }
  return stored;
}

void save_stores(const SharedMap& map, ByteRange part) {
  const std::optional<struct stat> copy = view::status_at(map.file.notes().pin());
  if ((map.protection & PROT_WRITE) == 0 || !copy || part.size() <= 0) return;
  const ByteRange in_file{0, copy->st_size};
  const std::vector<ByteRange> stored =
      stored_pages(map, Stub::blocks_around(part).within(map.range).within(in_file));
  if (stored.empty()) return;
  const view::Descriptor to(map.file.notes().pin(), O_WRONLY);
  for (const ByteRange& pages : stored) {
    copy_blocks_for_writing(map.file, pages);
    for (ByteRange left = pages.within(in_file); left.size() > 0;)
      left.start += checked(
          kernel(SYS_pwrite64, to.number(), map.address_of_file + left.start, left.size(), left.start));
  }
  for (const ByteRange& pages : stored) map.show_copy(pages);
}

template <class Work>
long on_shared_maps(Work work) {
  if (!has_shared_maps) return 0;
  const std::lock_guard held(shared_maps().lock);
  try {
    for (const SharedMap& map : shared_maps().all) work(map);
    return 0;
  } catch (const std::system_error& error) {
    return -error.code().value();
  }
}

[[gnu::destructor]] void save_all_stores() {
  on_shared_maps([](const SharedMap& map) { save_stores(map, map.range); });
}

void forget_maps_at(Word address, size_t size) {
  if (!has_shared_maps) return;
  const std::lock_guard held(shared_maps().lock);
  on_shared_maps([&](const SharedMap& map) { save_stores(map, map.part_at(address, size)); });
  std::list<SharedMap>& all = shared_maps().all;
  for (auto map = all.begin(); map != all.end();) {
    const ByteRange gone = map->part_at(address, size);
    if (gone.size() <= 0) {
      ++map;
      continue;
    }
    for (const ByteRange& left :
         {ByteRange{map->range.start, gone.start}, ByteRange{gone.end, map->range.end}}) {
      if (left.size() > 0) all.push_front({map->file, left, map->address_of_file, map->protection});
    }
    map = all.erase(map);
  }
}

// `address` is that of a plain map of the copy.
long patch_map(const Stub& file, Word address, ByteRange range, int protection, bool is_shared) {
  const SharedMap map{file, range, address - range.start, protection};
  try {
    save_stores_in_maps(file, kWholeFile);
    const view::Descriptor original(file.original(), O_RDONLY);
    for (const ByteRange& part : file.left_in_original(range)) map.lay(part, original.number(), MAP_PRIVATE);
  } catch (const std::system_error& error) {
    kernel(SYS_munmap, address, range.size());
    return -error.code().value();
  }
  if (is_shared) {
    const std::lock_guard held(shared_maps().lock);
    shared_maps().all.push_back(map);
    has_shared_maps = true;
  }
  return address;
}

}  // namespace

void save_stores_in_maps(const Stub& file, ByteRange range) {
  checked(on_shared_maps([&](const SharedMap& map) {
    if (map.is_of(file)) save_stores(map, range);
  }));
}

void show_copy_in_maps(const Stub& file, ByteRange range) {
  checked(on_shared_maps([&](const SharedMap& map) {
    if (map.is_of(file)) map.show_copy(range);
  }));
}

// These never go to the C library, since looking its functions up may allocate.
PLAN_INTERPOSE(long, mmap, Word wish, size_t size, int protection, int flags, int descriptor, off_t offset) {
  const std::optional<Stub> file = (flags & MAP_ANONYMOUS) == 0 ? patched_file(descriptor) : std::nullopt;
  if ((flags & MAP_FIXED) != 0) forget_maps_at(wish, size);
  const long address =
      kernel(SYS_mmap, wish, size, protection, file ? flags & ~MAP_POPULATE : flags, descriptor, offset);
  if (!file || address < 0) return with_errno(address);
  return with_errno(patch_map(*file, address, {offset, offset + static_cast<off_t>(size)}, protection,
                              (flags & MAP_SHARED) != 0));
}
PLAN_ALSO_AS(mmap, mmap64)

PLAN_INTERPOSE(long, munmap, Word address, size_t size) {
  forget_maps_at(address, size);
  return with_errno(kernel(SYS_munmap, address, size));
}

PLAN_INTERPOSE(long, msync, Word address, size_t size, int flags) {
  const long saved =
      on_shared_maps([&](const SharedMap& map) { save_stores(map, map.part_at(address, size)); });
  return with_errno(saved < 0 ? saved : kernel(SYS_msync, address, size, flags));
}

}  // namespace plan::guard
