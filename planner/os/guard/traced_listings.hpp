#pragma once

#include <map>

#include "os/view/mediator.hpp"

namespace plan {

// Answers getdents for the folders that hold changes. A listing is taken whole when it begins. How far the
// caller has got is kept in its descriptor's own position, so that dup, fork and seekdir work as ever.
class TracedListings {
 public:
  struct Batch {
    long result;
    off_t next_position;  // The caller's descriptor has to be moved here.
  };

  // Writes the next entries into the caller's buffer. Nothing where the kernel's own listing is right.
  std::optional<Batch> next(view::Mediator& mediator, const view::Caller& caller,
                            const view::SystemCall& call);

 private:
  // Far from the small offsets of most file systems, and below the largest that ext4 lets a folder have.
  static constexpr off_t kFinished = off_t{1} << 40;

  std::map<off_t, std::vector<view::FolderItem>> by_first_position_;
  off_t free_position_ = kFinished + 1;
};

}  // namespace plan
