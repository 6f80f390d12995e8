#include "memory/free_list.hpp"

#include <set>

#include "support/support.hpp"

namespace plan::test {

TEST_CASE("the free list answers as std::set does, while it grows to many runs and empties") {
  Dice dice(1);
  FreeList list;
  std::set<FreeList::Key> expected;
  int wrong = 0;
  for (int step = 0; step < 6000; ++step) {
    const FreeList::Key key{dice.roll(1, 20), static_cast<uint64_t>(step), step};
    const auto next = expected.lower_bound({key.size});
    wrong += list.first_of_at_least(key.size).value_or(FreeList::Key{0, 0, -1}).id !=
             (next == expected.end() ? -1 : next->id);
    wrong += list.largest_bytes() != (expected.empty() ? 0 : expected.rbegin()->size);
    if (dice.roll(0, 9) < (step < 2000 ? 8 : 2)) {
      list.insert(key);
      expected.insert(key);
    } else if (!expected.empty()) {
      const FreeList::Key gone = next == expected.end() ? *expected.begin() : *next;
      list.erase(gone);
      expected.erase(gone);
    }
    if (step == 2000) CHECK(expected.size() > 1000);
  }
  CHECK(wrong == 0);
  CHECK(expected.size() < 10);
}

}  // namespace plan::test
