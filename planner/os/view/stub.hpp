#pragma once

#include <algorithm>

#include "os/view/kernel.hpp"

namespace plan::view {

// Beside the job's copy of a file or folder there are notes, filed under the copy's inode so that they follow
// it through renames.
struct Notes {
  Notes() = default;
  Notes(const std::string& scratch, ino_t inode) : stem(scratch + "/notes/" + std::to_string(inode)) {}

  std::string origin() const { return stem + ".origin"; }  // A link to the user's file or folder.
  std::string taken() const { return stem + ".taken"; }    // The origin's names that no longer show through.
  std::string pin() const { return stem + ".pin"; }        // A hard link, so that the inode is not reused.
  std::string marks() const { return stem + ".marks"; }    // A byte for each block of a patched file.

  std::string stem;
};

struct ByteRange {
  off_t start = 0;
  off_t end = 0;  // Just past it.

  off_t size() const { return end - start; }
  ByteRange within(ByteRange other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
};

// A copy of one of the user's files that has its size, mode and times, but whose bytes are still only in the
// original. So renaming or deleting a file costs the same whatever its size.
//
// A small stub is filled when it is opened. A large one that is opened for writing is patched instead: only
// the blocks that are written get copied, and the preloaded library reads the others from the original.
// Everything here throws std::system_error.
class Stub {
 public:
  static constexpr off_t kBlockBytes = 64 << 10;  // A multiple of every size of page.

  static ByteRange blocks_around(ByteRange range);

  static void create(const std::string& scratch, const std::string& copy, const std::string& original,
                     const struct stat& status);
  static std::optional<Stub> of(const Notes& notes);  // Nothing for a whole file.

  const Notes& notes() const { return notes_; }
  const std::string& original() const { return original_; }
  off_t original_bytes() const;
  bool is_large() const;
  bool is_patched() const;

  // Both make it a whole file.
  void fill() const;
  void forget_original() const;

  void begin_patching() const;
  std::vector<ByteRange> left_in_original(ByteRange range) const;  // The parts of it that are, in order.
  void copy_blocks_around(ByteRange range) const;
  // Before the file is cut to this size, so that the original does not show again if it grows.
  void drop_from(off_t size_bytes) const;

 private:
  Stub(Notes notes, std::string original) : notes_(std::move(notes)), original_(std::move(original)) {}

  void mark(off_t first_block, off_t end_block) const;
  void copy(const std::vector<ByteRange>& ranges) const;

  Notes notes_;
  std::string original_;
};

// Gives a copy the owner, mode and times of its original, as far as this user may.
void take_attributes(const std::string& copy, const struct stat& status);

// While one exists, the guard may write in a file or folder of the job's, whatever its mode. Its times are
// put back afterwards, since the job did not ask for that write.
class QuietWrite {
 public:
  explicit QuietWrite(std::string path);
  ~QuietWrite();
  QuietWrite(const QuietWrite&) = delete;
  QuietWrite& operator=(const QuietWrite&) = delete;

 private:
  std::string path_;
  struct stat before_ {};
};

}  // namespace plan::view
