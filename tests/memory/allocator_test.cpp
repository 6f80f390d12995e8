#include "memory/allocator.hpp"

#include <set>

#include "support/support.hpp"

namespace plan::test {
namespace {

using BlockId = CachingAllocator::BlockId;

// Hands out the segment that the recording says comes next, and no other.
class RecordedSegments : public SegmentSource {
 public:
  std::optional<uint64_t> obtain(Bytes bytes) override {
    REQUIRE(bytes == next_bytes);
    next_bytes = 0;
    return next_address;
  }
  void release(uint64_t address, Bytes /*bytes*/) override { released.insert(address); }
  Bytes free_bytes() override { return 0; }

  uint64_t next_address = 0;
  Bytes next_bytes = 0;
  std::set<uint64_t> released;
};

void follow_recording(const std::vector<Row>& rows) {
  RecordedSegments segments;
  CachingAllocator allocator(segments, {});
  std::map<uint64_t, BlockId> live;
  size_t misplaced = 0;
  size_t final_blocks = 0;
  for (const Row& row : rows) {
    const std::string& event = row.at("event");
    const auto address = static_cast<uint64_t>(number(row, "address"));
    const Bytes bytes = number(row, "bytes");
    if (event == "init_segment") allocator.adopt_segment(address, bytes);
    if (event == "init_block") live[address] = allocator.adopt_block(address, bytes);
    if (event == "free") allocator.free(live.extract(address).mapped());
    if (event == "segment_alloc")
      std::tie(segments.next_address, segments.next_bytes) = std::pair(address, bytes);
    if (event == "segment_free" && segments.released.empty()) allocator.empty_cache();
    if (event == "segment_free") misplaced += 1 - segments.released.erase(address);
    if (event == "final_block" && allocator.size(live.at(address)) == bytes) ++final_blocks;
    if (event != "alloc") continue;
    live[address] = allocator.allocate(bytes);
    if (allocator.address(live[address]) != address || segments.next_bytes != 0 || !segments.released.empty())
      ++misplaced;
  }
  CHECK(misplaced == 0);
  CHECK(final_blocks == live.size());
}

}  // namespace

TEST_CASE("the allocator reproduces every address and segment of seven real traces") {
  SKIP_WITHOUT("../shared/reference/traces/alloc_finetune.csv")
  for (const char* name : {"finetune", "linear_forward", "small_cnn", "small_fresh", "transformer_autocast",
                           "transformer_release", "transformer_step"}) {
    INFO(name);
    follow_recording(read_table(strf("../shared/reference/traces/alloc_{}.csv", name)));
  }
}

TEST_CASE("requests are rounded and given segments as PyTorch documents") {
  PaperDevice device(kGiB);
  CachingAllocator allocator(device, {});
  CHECK(allocator.size(allocator.allocate(1)) == 512);
  CHECK(allocator.reserved_bytes() == 2 * kMiB);
  allocator.allocate(kMiB + 1);
  CHECK(allocator.reserved_bytes() == 22 * kMiB);
  CHECK(allocator.size(allocator.allocate(49 * kMiB)) == 50 * kMiB);
  allocator.allocate(1, 1);  // Another stream has its own blocks.
  CHECK(allocator.reserved_bytes() == 74 * kMiB);
}

TEST_CASE("a flush frees only wholly free segments, but any whole page of an expandable one") {
  for (const bool expandable : {false, true}) {
    PaperDevice device(130 * kMiB);
    AllocatorRules rules;
    rules.expandable = expandable;
    CachingAllocator allocator(device, rules);
    allocator.free(allocator.allocate(100 * kMiB));
    const BlockId pin = allocator.allocate(2 * kMiB);
    CHECK((allocator.allocate(100 * kMiB) != CachingAllocator::kNoBlock) == expandable);
    allocator.free(pin);
    if (!expandable) CHECK(allocator.allocate(120 * kMiB) != CachingAllocator::kNoBlock);
  }
}

TEST_CASE("live blocks never overlap, and everything comes back") {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    AllocatorRules rules = seed % 3 == 0 ? AllocatorRules::of_2018() : AllocatorRules();
    rules.expandable = seed % 3 == 1;
    PaperDevice device(300 * kMiB);
    CachingAllocator allocator(device, rules);
    std::map<uint64_t, BlockId> live;
    size_t faults = 0;
    for (int step = 0; step < 3000; ++step) {
      if (!live.empty() && dice.roll(0, 9) < 5) {
        allocator.free(live.extract(std::next(live.begin(), dice.roll(0, std::ssize(live) - 1))).mapped());
        continue;
      }
      const Bytes bytes = dice.roll(1, Bytes{1} << dice.roll(8, 26));
      const BlockId block = allocator.allocate(bytes);
      if (block == CachingAllocator::kNoBlock) continue;
      const uint64_t start = allocator.address(block);
      const auto after = live.lower_bound(start);
      if (after != live.end() && after->first < start + allocator.size(block)) ++faults;
      if (after != live.begin() && std::prev(after)->first + allocator.size(std::prev(after)->second) > start)
        ++faults;
      if (allocator.size(block) < bytes || allocator.allocated_bytes() > allocator.reserved_bytes()) ++faults;
      live[start] = block;
    }
    for (const auto& entry : live) allocator.free(entry.second);
    allocator.empty_cache();
    CHECK(faults == 0);
    CHECK(allocator.reserved_bytes() == 0);
    CHECK(device.free_bytes() == 300 * kMiB);
  }
}

}  // namespace plan::test
