#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/numbers.hpp"

namespace plan {

// An allocator's cached blocks, by size and then address. This is the hottest code of a search, so they lie
// in short sorted runs: std::set is half as slow again, and one long vector is quadratic in deep networks.
class FreeList {
 public:
  struct Key {
    Bytes size = 0;
    uint64_t address = 0;
    int id = 0;
    bool operator<(const Key& other) const {
      // Without a branch, which a search through blocks of mixed sizes would mispredict.
      return size < other.size + (address < other.address ? 1 : 0);
    }
  };

  std::optional<Key> first_from(const Key& key) const {
    if (runs_.empty()) return std::nullopt;
    const Run& run = runs_[run_for(key)];
    const auto at = run.begin() + place_in(run, key);
    return at == run.end() ? std::nullopt : std::optional(*at);
  }
  // Calls `visit` on each block of at least this size, in order. It must not change the list.
  template <class Visit>
  void for_each_of_at_least(Bytes bytes, const Visit& visit) const {
    for (const Run& run : runs_) {
      if (run.empty() || run.back().size < bytes) continue;
      std::for_each(run.begin() + place_in(run, {bytes}), run.end(), visit);
    }
  }
  std::optional<Key> first_of_at_least(Bytes bytes) const { return first_from({bytes}); }
  std::optional<Key> after(const Key& key) const { return first_from({key.size, key.address + 1}); }
  Bytes largest_bytes() const { return runs_.empty() || runs_.back().empty() ? 0 : runs_.back().back().size; }

  void insert(const Key& key) {
    if (runs_.empty()) runs_.emplace_back();
    const auto run = runs_.begin() + run_for(key);
    run->insert(run->begin() + place_in(*run, key), key);
    if (std::ssize(*run) <= kLongestRun) return;
    Run upper(run->begin() + kLongestRun / 2, run->end());
    run->resize(kLongestRun / 2);
    runs_.insert(run + 1, std::move(upper));
  }

  // Does nothing for a block that is not listed.
  void erase(const Key& key) {
    if (runs_.empty()) return;
    const auto run = runs_.begin() + run_for(key);
    const auto at = run->begin() + place_in(*run, key);
    if (at != run->end() && at->id == key.id) run->erase(at);
    if (run->empty() && runs_.size() > 1) runs_.erase(run);
  }

 private:
  using Run = std::vector<Key>;
  static constexpr ptrdiff_t kLongestRun = 32;

  // As std::lower_bound, again without branches.
  static ptrdiff_t place_in(const Run& run, const Key& key) {
    if (run.empty()) return 0;
    const Key* first = run.data();
    for (size_t count = run.size(); count > 1; count -= count / 2)
      first += first[count / 2 - 1] < key ? count / 2 : 0;
    return first - run.data() + (*first < key ? 1 : 0);
  }

  // The first run that reaches the key, or else the last.
  ptrdiff_t run_for(const Key& key) const {
    const auto ends_before = [&](const Run& run) { return run.back() < key; };
    return std::partition_point(runs_.begin(), runs_.end() - 1, ends_before) - runs_.begin();
  }

  std::vector<Run> runs_;  // Only a lone run may be empty.
};

}  // namespace plan
