#include "os/view/stub.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace plan::view {
namespace {

// Copying this much takes about a hundredth of a second, and the shards of a data set are usually larger.
constexpr off_t kMostFilledBytes = 16 << 20;

off_t blocks_in(off_t bytes) { return (bytes + Stub::kBlockBytes - 1) / Stub::kBlockBytes; }

void set_times(const std::string& path, const struct stat& status) {
  const std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
  kernel(SYS_utimensat, AT_FDCWD, path, times.data(), AT_SYMLINK_NOFOLLOW);
}

void write_at(const Descriptor& file, std::string_view bytes, off_t offset) {
  while (!bytes.empty()) {
    const long written = checked(kernel(SYS_pwrite64, file.number(), bytes.data(), bytes.size(), offset));
    bytes.remove_prefix(written);
    offset += written;
  }
}

// Holes stay holes.
void copy_bytes(const Descriptor& from, const Descriptor& to, off_t start, off_t end) {
  constexpr off_t kPieceBytes = 1 << 20;
  std::string piece(std::min(kPieceBytes, end - start), '\0');
  while (start < end) {
    const long data_at = kernel(SYS_lseek, from.number(), start, SEEK_DATA);
    start = std::max<off_t>(start, data_at);
    if (data_at == -ENXIO || start >= end) return;
    const long size =
        checked(kernel(SYS_pread64, from.number(), piece.data(), std::min(kPieceBytes, end - start), start));
    if (size == 0) return;
    write_at(to, std::string_view(piece).substr(0, size), start);
    start += size;
  }
}

}  // namespace

void take_attributes(const std::string& copy, const struct stat& status) {
  kernel(SYS_fchownat, AT_FDCWD, copy, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
  if (!S_ISLNK(status.st_mode)) kernel(SYS_fchmodat, AT_FDCWD, copy, status.st_mode & ALLPERMS);
  set_times(copy, status);
}

QuietWrite::QuietWrite(std::string path) : path_(std::move(path)) {
  checked(kernel(SYS_newfstatat, AT_FDCWD, path_, &before_, 0));
  if ((before_.st_mode & S_IWUSR) == 0)
    kernel(SYS_fchmodat, AT_FDCWD, path_, (before_.st_mode & ALLPERMS) | S_IWUSR);
}

QuietWrite::~QuietWrite() {
  if ((before_.st_mode & S_IWUSR) == 0) kernel(SYS_fchmodat, AT_FDCWD, path_, before_.st_mode & ALLPERMS);
  set_times(path_, before_);
}

void Stub::create(const std::string& scratch, const std::string& copy, const std::string& original,
                  const struct stat& status) {
  // It appears whole, since other processes may be looking.
  const std::string draft = scratch + "/notes/draft";
  kernel(SYS_unlinkat, AT_FDCWD, draft, 0);
  const Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
  checked(kernel(SYS_ftruncate, file.number(), status.st_size));
  struct stat made {};
  checked(kernel(SYS_fstat, file.number(), &made));
  if (status.st_size > 0) {
    const Notes notes(scratch, made.st_ino);
    checked(kernel(SYS_linkat, AT_FDCWD, draft, AT_FDCWD, notes.pin(), 0));
    checked(kernel(SYS_symlinkat, original, AT_FDCWD, notes.origin()));
  }
  take_attributes(draft, status);
  checked(kernel(SYS_renameat, AT_FDCWD, draft, AT_FDCWD, copy));
}

std::optional<Stub> Stub::of(const Notes& notes) {
  std::string original = link_target(notes.origin());
  if (original.empty()) return std::nullopt;
  return Stub(notes, std::move(original));
}

off_t Stub::original_bytes() const {
  const std::optional<struct stat> status = status_at(original_);
  return status ? status->st_size : 0;
}

bool Stub::is_large() const { return original_bytes() > kMostFilledBytes; }
bool Stub::is_patched() const { return status_at(notes_.marks()).has_value(); }

void Stub::fill() const {
  copy(left_in_original({0, original_bytes()}));
  forget_original();
}

void Stub::forget_original() const {
  for (const std::string& note : {notes_.origin(), notes_.marks(), notes_.pin()})
    kernel(SYS_unlinkat, AT_FDCWD, note, 0);
}

void Stub::begin_patching() const {
  if (is_patched()) return;
  const Descriptor marks(notes_.marks(), O_WRONLY | O_CREAT);
  // So that whatever is appended, by any means, lands in a block of the copy's.
  const off_t size = original_bytes();
  copy_blocks_around({size - 1, size});
}

ByteRange Stub::blocks_around(ByteRange range) {
  return {range.start / kBlockBytes * kBlockBytes, blocks_in(range.end) * kBlockBytes};
}

std::vector<ByteRange> Stub::left_in_original(ByteRange range) const {
  // Another process may have made the file whole.
  range = range.within({0, status_at(notes_.origin()) ? original_bytes() : 0});
  if (range.size() <= 0) return {};
  const off_t first = range.start / kBlockBytes;
  std::string marks(blocks_in(range.end) - first, '\0');
  const long file = kernel(SYS_openat, AT_FDCWD, notes_.marks(), O_RDONLY | O_CLOEXEC);
  kernel(SYS_pread64, file, marks.data(), marks.size(), first);
  kernel(SYS_close, file);
  const auto byte_at = [&](size_t mark) { return (first + static_cast<off_t>(mark)) * kBlockBytes; };
  std::vector<ByteRange> left;
  for (size_t start = marks.find('\0'); start != std::string::npos;) {
    const size_t end = std::min(marks.find_first_not_of('\0', start), marks.size());
    left.push_back(range.within({byte_at(start), byte_at(end)}));
    start = marks.find('\0', end);
  }
  return left;
}

void Stub::copy_blocks_around(ByteRange range) const {
  const std::vector<ByteRange> left = left_in_original(blocks_around(range));
  if (left.empty()) return;
  copy(left);
  mark(left.front().start / kBlockBytes, blocks_in(left.back().end));
}

void Stub::drop_from(off_t size_bytes) const {
  copy_blocks_around({size_bytes, size_bytes + 1});
  mark(blocks_in(size_bytes), blocks_in(original_bytes()));
}

void Stub::mark(off_t first_block, off_t end_block) const {
  if (first_block < end_block)
    write_at(Descriptor(notes_.marks(), O_WRONLY), std::string(end_block - first_block, '\1'), first_block);
}

void Stub::copy(const std::vector<ByteRange>& ranges) const {
  const Descriptor from(original_, O_RDONLY);
  const QuietWrite quiet(notes_.pin());
  const Descriptor to(notes_.pin(), O_WRONLY);
  for (const ByteRange& range : ranges) copy_bytes(from, to, range.start, range.end);
}

}  // namespace plan::view
