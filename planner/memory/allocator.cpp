#include "memory/allocator.hpp"

#include <stdexcept>

namespace plan {

Bytes CachingAllocator::rounded(Bytes bytes) const {
  if (rules_.rounds_large_requests && bytes > kSmallBytes)
    return round_up(bytes, rules_.large_rounding_bytes);
  return round_up(bytes, kRoundingBytes);
}

Bytes CachingAllocator::segment_bytes_for(Bytes bytes) const {
  const Bytes size = rounded(bytes);
  if (size <= kSmallBytes) return rules_.small_segment_bytes;
  return size < rules_.medium_segment_bytes / 2 ? rules_.medium_segment_bytes
                                                : round_up(size, rules_.large_rounding_bytes);
}

CachingAllocator::BlockId CachingAllocator::add_block(const Block& block) {
  if (spare_ids_.empty()) {
    blocks_.push_back(block);
    return static_cast<BlockId>(blocks_.size()) - 1;
  }
  const BlockId id = spare_ids_.back();
  spare_ids_.pop_back();
  blocks_[id] = block;
  return id;
}

CachingAllocator::BlockId CachingAllocator::split(BlockId id, Bytes bytes) {
  const Block whole = blocks_[id];
  const BlockId rest = add_block(
      {whole.address + bytes, whole.size - bytes, id, whole.next, whole.pool, whole.state, whole.shift});
  if (whole.next != kNoBlock) blocks_[whole.next].previous = rest;
  blocks_[id].next = rest;
  blocks_[id].size = bytes;
  return rest;
}

void CachingAllocator::absorb_next(BlockId id) {
  const BlockId gone = blocks_[id].next;
  blocks_[id].size += blocks_[gone].size;
  blocks_[id].next = blocks_[gone].next;
  if (blocks_[id].next != kNoBlock) blocks_[blocks_[id].next].previous = id;
  spare_ids_.push_back(gone);
}

// The result is in no pool's free list.
CachingAllocator::BlockId CachingAllocator::merge_with_like_neighbours(BlockId id) {
  const Block block = blocks_[id];
  FreeList& cached = pools_[block.pool].free;
  if (is(block.next, block.state)) {
    cached.erase(key(block.next));
    absorb_next(id);
  }
  if (!is(block.previous, block.state)) return id;
  cached.erase(key(block.previous));
  absorb_next(block.previous);
  return block.previous;
}

CachingAllocator::BlockId CachingAllocator::take_cached(int pool, Bytes bytes) {
  FreeList& cached = pools_[pool].free;
  std::optional<Key> best = cached.first_of_at_least(bytes);
  if (!best) return kNoBlock;
  // A block that could still grow into unmapped space counts as that much larger, so it is used last.
  const auto potential = [&](const Key& k) {
    const BlockId next = blocks_[k.id].next;
    return k.size + (is(next, State::unmapped) ? blocks_[next].size : 0);
  };
  while (rules_.expandable) {
    const std::optional<Key> next = cached.after(*best);
    if (!next || potential(*next) >= potential(*best)) break;
    best = next;
  }
  cached.erase(*best);
  return best->id;
}

CachingAllocator::BlockId CachingAllocator::take_new(int pool, Bytes bytes) {
  if (rules_.expandable) return map_pages(pool, bytes);
  const Bytes segment_bytes = segment_bytes_for(bytes);
  const std::optional<uint64_t> address = source_.obtain(segment_bytes);
  if (!address) return kNoBlock;
  reserved_bytes_ += segment_bytes;
  const uint64_t shift = rules_.oldest_segment_first ? obtained_bytes_ - *address : 0;
  obtained_bytes_ += segment_bytes;
  return add_block({*address, segment_bytes, kNoBlock, kNoBlock, pool, State::free, shift});
}

CachingAllocator::BlockId CachingAllocator::allocate(Bytes bytes, int stream) {
  const Bytes size = rounded(bytes);
  const int pool = 2 * stream + (size <= kSmallBytes ? 0 : 1);
  if (pool >= std::ssize(pools_)) pools_.resize(pool + 1);
  BlockId id = take_cached(pool, size);
  if (id == kNoBlock) id = take_new(pool, size);
  if (id == kNoBlock && rules_.is_refused_when_full) {
    empty_cache();
    id = take_new(pool, size);
  }
  if (id == kNoBlock) return kNoBlock;
  const Bytes rest = blocks_[id].size - size;
  if (is_small(pool) || rules_.expandable ? rest >= kRoundingBytes : rest > kSmallBytes) {
    pools_[pool].free.insert(key(split(id, size)));
  }
  blocks_[id].state = State::used;
  allocated_bytes_ += blocks_[id].size;
  return id;
}

void CachingAllocator::free(BlockId id) {
  allocated_bytes_ -= blocks_[id].size;
  blocks_[id].state = State::free;
  const BlockId merged = merge_with_like_neighbours(id);
  pools_[blocks_[merged].pool].free.insert(key(merged));
}

void CachingAllocator::empty_cache() {
  std::vector<BlockId> releasable;
  for (Pool& pool : pools_) {
    const int number = static_cast<int>(&pool - pools_.data());
    const Bytes least = rules_.expandable ? page_bytes(number) : kSmallBytes;
    pool.free.for_each_of_at_least(least, [&](const Key& entry) {
      const Block& block = blocks_[entry.id];
      if (rules_.expandable || (block.previous == kNoBlock && block.next == kNoBlock))
        releasable.push_back(entry.id);
    });
  }
  for (const BlockId id : releasable) {
    if (rules_.expandable) {
      unmap_pages(id);
      continue;
    }
    pools_[blocks_[id].pool].free.erase(key(id));
    source_.release(blocks_[id].address, blocks_[id].size);
    reserved_bytes_ -= blocks_[id].size;
    spare_ids_.push_back(id);
  }
}

Bytes CachingAllocator::largest_cached_bytes() const {
  Bytes largest = 0;
  for (const Pool& pool : pools_) largest = std::max(largest, pool.free.largest_bytes());
  return largest;
}

// Takes the lowest gap that, with the free blocks around it, is large enough, and maps only the missing
// pages.
CachingAllocator::BlockId CachingAllocator::map_pages(int pool, Bytes bytes) {
  const Bytes page = page_bytes(pool);
  if (pools_[pool].range == kNoBlock) {
    const Bytes range_bytes = rules_.medium_segment_bytes
                              << 30;  // More than any card, in whole pages of both sizes.
    const BlockId marker = add_block(
        {static_cast<uint64_t>(range_bytes * pool), range_bytes, kNoBlock, kNoBlock, pool, State::unmapped});
    split(marker, 0);
    blocks_[marker].state = State::used;
    pools_[pool].range = marker;
  }
  BlockId start = kNoBlock;
  Bytes room = 0;
  for (BlockId id = pools_[pool].range; room < bytes; id = blocks_[id].next) {
    if (id == kNoBlock) return kNoBlock;
    if (room == 0) start = id;
    room = is(id, State::used) ? 0 : room + blocks_[id].size;
  }
  while (!is(start, State::free) || blocks_[start].size < bytes) {
    const bool has_head = is(start, State::free);
    const BlockId gap = has_head ? blocks_[start].next : start;
    const Bytes wanted =
        std::min(round_up(bytes - (has_head ? blocks_[start].size : 0), page), blocks_[gap].size);
    Bytes mapped = 0;
    for (std::optional<uint64_t> segment; mapped < wanted && (segment = source_.obtain(page));
         mapped += page) {
      pages_[blocks_[gap].address + mapped] = *segment;
    }
    if (mapped == 0) return kNoBlock;
    reserved_bytes_ += mapped;
    if (mapped < blocks_[gap].size) split(gap, mapped);
    blocks_[gap].state = State::free;
    start = merge_with_like_neighbours(gap);
    pools_[pool].free.insert(key(start));
  }
  pools_[pool].free.erase(key(start));
  return start;
}

void CachingAllocator::unmap_pages(BlockId id) {
  const Block block = blocks_[id];
  const Bytes page = page_bytes(block.pool);
  const auto start = static_cast<Bytes>(block.address);
  const Bytes first = round_up(start, page);
  const Bytes last = (start + block.size) / page * page;
  if (first >= last) return;
  FreeList& cached = pools_[block.pool].free;
  cached.erase(key(id));
  BlockId middle = id;
  if (first > start) {
    middle = split(id, first - start);
    cached.insert(key(id));
  }
  if (last < start + block.size) cached.insert(key(split(middle, last - first)));
  for (Bytes at = first; at < last; at += page) source_.release(pages_.extract(at).mapped(), page);
  reserved_bytes_ -= last - first;
  blocks_[middle].state = State::unmapped;
  merge_with_like_neighbours(middle);
}

void CachingAllocator::adopt_segment(uint64_t address, Bytes bytes) {
  const int pool = bytes == rules_.small_segment_bytes ? 0 : 1;
  pools_[pool].free.insert(key(add_block({address, bytes, kNoBlock, kNoBlock, pool, State::free})));
  reserved_bytes_ += bytes;
}

CachingAllocator::BlockId CachingAllocator::adopt_block(uint64_t address, Bytes bytes) {
  for (Pool& pool : pools_) {
    for (auto entry = pool.free.first_of_at_least(bytes); entry; entry = pool.free.after(*entry)) {
      const Key around = *entry;
      if (address < around.address || address + bytes > around.address + around.size) continue;
      pool.free.erase(around);
      BlockId id = around.id;
      if (address > around.address) {
        id = split(around.id, static_cast<Bytes>(address - around.address));
        pool.free.insert(key(around.id));
      }
      if (blocks_[id].size > bytes) pool.free.insert(key(split(id, bytes)));
      blocks_[id].state = State::used;
      allocated_bytes_ += bytes;
      return id;
    }
  }
  throw std::invalid_argument("the block lies in no free part of a segment");
}

}  // namespace plan
