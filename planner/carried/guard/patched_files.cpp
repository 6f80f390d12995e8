#include "carried/guard/patched_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>

#include <bit>
#include <cerrno>
#include <span>
#include <system_error>

#include "carried/guard/patched_maps.hpp"
#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

using view::ByteRange;
using view::kernel;
using view::Stub;
using Buffers = std::span<const iovec>;

constexpr off_t kAtPosition = -1;

ByteRange range_of(int descriptor, Buffers buffers, off_t offset) {
  ByteRange range;
  range.start = range.end = offset == kAtPosition ? kernel(SYS_lseek, descriptor, 0, SEEK_CUR) : offset;
  for (const iovec& buffer : buffers) range.end += static_cast<off_t>(buffer.iov_len);
  return range;
}

long read_patched(const Stub& file, int descriptor, Buffers buffers, off_t offset) {
  ByteRange range = range_of(descriptor, buffers, offset);
  save_stores_in_maps(file, range);
  const std::vector<ByteRange> left = file.left_in_original(range);
  const long size = view::checked(
      offset == kAtPosition ? kernel(SYS_readv, descriptor, buffers.data(), buffers.size())
                            : kernel(SYS_preadv, descriptor, buffers.data(), buffers.size(), offset, 0));
  range.end = range.start + size;
  const view::Descriptor original(file.original(), O_RDONLY);
  off_t start = range.start;
  for (const iovec& buffer : buffers) {
    const ByteRange held = range.within({start, start + static_cast<off_t>(buffer.iov_len)});
    for (const ByteRange& missing : left) {
      if (const ByteRange part = missing.within(held); part.size() > 0)
        view::checked(kernel(SYS_pread64, original.number(),
                             static_cast<char*>(buffer.iov_base) + (part.start - start), part.size(),
                             part.start));
    }
    start = held.end;
  }
  return size;
}

long write_patched(const Stub& file, int descriptor, Buffers buffers, off_t offset) {
  const ByteRange range = range_of(descriptor, buffers, offset);
  if ((kernel(SYS_fcntl, descriptor, F_GETFL) & O_APPEND) == 0) {
    save_stores_in_maps(file, range);
    copy_blocks_for_writing(file, range);
    show_copy_in_maps(file, range);
  }
  return offset == kAtPosition ? kernel(SYS_writev, descriptor, buffers.data(), buffers.size())
                               : kernel(SYS_pwritev, descriptor, buffers.data(), buffers.size(), offset, 0);
}

// Nothing for any other file, which is then left to the C library.
template <class Work>
[[gnu::noinline]] std::optional<long> on_patched_file(int descriptor, Work work) {
  try {
    const std::optional<Stub> file = patched_file(descriptor);
    return file ? std::optional(with_errno(work(*file))) : std::nullopt;
  } catch (const std::system_error& error) {
    return with_errno(-error.code().value());
  }
}

std::optional<long> transfer(decltype(read_patched) work, int descriptor, Buffers buffers, off_t offset) {
  if (!has_patched_files()) return std::nullopt;
  return on_patched_file(descriptor,
                         [&](const Stub& file) { return work(file, descriptor, buffers, offset); });
}

// Programs then read and write, as they do between two file systems.
bool refuses_direct_copy(int from, int to) {
  const bool refuses = patched_file(from) || patched_file(to);
  if (refuses) errno = EINVAL;
  return refuses;
}

}  // namespace

bool has_patched_files() {
  return mediator_if_started() != nullptr && mediator_if_started()->overlay().has_patched_files();
}

std::optional<Stub> patched_file(int descriptor) {
  struct stat status {};
  if (!has_patched_files() || kernel(SYS_fstat, descriptor, &status) < 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  for (const std::string* scratch : {&mediator().rules().scratch, &mediator().rules().memory_scratch}) {
    const view::Notes notes(*scratch, status.st_ino);
    if (const auto pin = view::status_at(notes.pin()); pin && pin->st_dev == status.st_dev)
      return Stub::of(notes);
  }
  return std::nullopt;
}

void copy_blocks_for_writing(const Stub& file, ByteRange range) {
  if (file.left_in_original(Stub::blocks_around(range)).empty()) return;
  // Or another process's copy of a block could land on this one's write.
  const view::Descriptor turn(file.notes().marks(), O_RDONLY);
  while (kernel(SYS_flock, turn.number(), LOCK_EX) == -EINTR) continue;
  file.copy_blocks_around(range);
  kernel(SYS_flock, turn.number(), LOCK_UN);
}

// `buffers` and `offset` are written in terms of the function's own arguments, which are b to e.
#define PLAN_TRANSFER(name, work, buffers, offset)                                 \
  PLAN_INTERPOSE(long, name, int file, void* b, size_t c, off_t d, int e) {        \
    [[maybe_unused]] const iovec one{b, c};                                        \
    if (const auto result = transfer(work, file, buffers, offset)) return *result; \
    return PLAN_REAL(name)(file, b, c, d, e);                                      \
  }
#define PLAN_ONE_BUFFER Buffers(&one, 1)
#define PLAN_MANY_BUFFERS Buffers(static_cast<const iovec*>(b), std::max(static_cast<int>(c), 0))

PLAN_TRANSFER(read, read_patched, PLAN_ONE_BUFFER, kAtPosition)
PLAN_TRANSFER(pread, read_patched, PLAN_ONE_BUFFER, d)
PLAN_TRANSFER(readv, read_patched, PLAN_MANY_BUFFERS, kAtPosition)
PLAN_TRANSFER(preadv, read_patched, PLAN_MANY_BUFFERS, d)
PLAN_TRANSFER(preadv2, read_patched, PLAN_MANY_BUFFERS, d)
PLAN_TRANSFER(write, write_patched, PLAN_ONE_BUFFER, kAtPosition)
PLAN_TRANSFER(pwrite, write_patched, PLAN_ONE_BUFFER, d)
PLAN_TRANSFER(writev, write_patched, PLAN_MANY_BUFFERS, kAtPosition)
PLAN_TRANSFER(pwritev, write_patched, PLAN_MANY_BUFFERS, d)
PLAN_TRANSFER(pwritev2, write_patched, PLAN_MANY_BUFFERS, d)
PLAN_ALSO_AS(read, __read_chk)
PLAN_ALSO_AS(pread, pread64)
PLAN_ALSO_AS(pread, __pread_chk)
PLAN_ALSO_AS(pread, __pread64_chk)
PLAN_ALSO_AS(preadv, preadv64)
PLAN_ALSO_AS(preadv2, preadv64v2)
PLAN_ALSO_AS(pwrite, pwrite64)
PLAN_ALSO_AS(pwritev, pwritev64)
PLAN_ALSO_AS(pwritev2, pwritev64v2)

PLAN_INTERPOSE(long, ftruncate, int descriptor, off_t size) {
  const auto cut = [&](const Stub& file) {
    if (size >= 0 && (kernel(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) file.drop_from(size);
    return kernel(SYS_ftruncate, descriptor, size);
  };
  const std::optional<long> result = on_patched_file(descriptor, cut);
  return result ? *result : with_errno(kernel(SYS_ftruncate, descriptor, size));
}
PLAN_ALSO_AS(ftruncate, ftruncate64)

// The copy's holes are not the file's, so it is said to have none.
PLAN_INTERPOSE(off_t, lseek, int descriptor, off_t offset, int from) {
  struct stat status {};
  if ((from == SEEK_DATA || from == SEEK_HOLE) && patched_file(descriptor) &&
      kernel(SYS_fstat, descriptor, &status) == 0 && offset < status.st_size)
    return with_errno(kernel(SYS_lseek, descriptor, from == SEEK_DATA ? offset : status.st_size, SEEK_SET));
  return with_errno(kernel(SYS_lseek, descriptor, offset, from));
}
PLAN_ALSO_AS(lseek, lseek64)

PLAN_INTERPOSE(long, sendfile, int to, int from, off_t* offset, size_t size) {
  return refuses_direct_copy(from, to) ? -1 : PLAN_REAL(sendfile)(to, from, offset, size);
}
PLAN_ALSO_AS(sendfile, sendfile64)
PLAN_INTERPOSE(long, copy_file_range, int from, off_t* from_at, int to, off_t* to_at, size_t size,
               unsigned flags) {
  return refuses_direct_copy(from, to) ? -1
                                       : PLAN_REAL(copy_file_range)(from, from_at, to, to_at, size, flags);
}
PLAN_INTERPOSE(long, splice, int from, off_t* from_at, int to, off_t* to_at, size_t size, unsigned flags) {
  return refuses_direct_copy(from, to) ? -1 : PLAN_REAL(splice)(from, from_at, to, to_at, size, flags);
}

// An ordinary stream would read and write from within the C library.
FILE* stream_on_patched_file(int descriptor, const char* mode) {
  static constexpr auto kFileOf = [](void* cookie) { return static_cast<int>(view::as_word(cookie)); };
  const cookie_io_functions_t functions = {
      [](void* cookie, char* bytes, size_t size) { return guarded_read(kFileOf(cookie), bytes, size, 0, 0); },
      [](void* cookie, const char* bytes, size_t size) {
        return std::max(guarded_write(kFileOf(cookie), const_cast<char*>(bytes), size, 0, 0), 0L);
      },
      [](void* cookie, off_t* offset, int from) {
        return (*offset = guarded_lseek(kFileOf(cookie), *offset, from)) < 0 ? -1 : 0;
      },
      [](void* cookie) { return static_cast<int>(with_errno(kernel(SYS_close, kFileOf(cookie)))); }};
  FILE* stream = ::fopencookie(std::bit_cast<void*>(view::as_word(descriptor)), mode, functions);
  if (stream != nullptr) stream->_fileno = descriptor;  // C++'s streams go by this.
  return stream;
}

}  // namespace plan::guard
