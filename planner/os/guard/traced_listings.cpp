#include "os/guard/traced_listings.hpp"

#include <cerrno>

namespace plan {
namespace {

off_t position_of(pid_t thread, int descriptor) {
  const std::string facts =
      view::bytes_at("/proc/" + std::to_string(thread) + "/fdinfo/" + std::to_string(descriptor));
  return facts.starts_with("pos:") ? std::stoll(facts.substr(facts.find(':') + 1)) : -1;
}

// The older call has the type in a record's last byte, and the newer one before the name.
std::string record_of(const view::FolderItem& item, off_t next_position, bool is_older_form) {
  constexpr size_t kFixedBytes = sizeof(uint64_t) + sizeof(int64_t) + sizeof(uint16_t) + sizeof(char);
  const auto size = static_cast<uint16_t>((kFixedBytes + item.name.size() + 1 + 7) / 8 * 8);
  const auto type = static_cast<char>(item.type);
  std::string record = view::bytes_of(item.inode) + view::bytes_of(next_position) + view::bytes_of(size);
  record += is_older_form ? item.name : type + item.name;
  record.resize(size);
  if (is_older_form) record.back() = type;
  return record;
}

}  // namespace

std::optional<TracedListings::Batch> TracedListings::next(view::Mediator& mediator,
                                                          const view::Caller& caller,
                                                          const view::SystemCall& call) {
  const auto descriptor = static_cast<int>(call.arguments[0]);
  off_t position = position_of(caller.thread(), descriptor);
  if (position == 0) {
    auto items = mediator.changed_listing(caller.thread(), descriptor);
    if (!items) return std::nullopt;
    position = free_position_;
    free_position_ += std::ssize(*items) + 1;
    by_first_position_[position] = std::move(*items);
  }
  if (position < kFinished || position >= free_position_) return std::nullopt;
  auto listing = by_first_position_.upper_bound(position);
  if (listing == by_first_position_.begin()) return Batch{0, kFinished};
  const auto& [first, items] = *--listing;
  const off_t end = first + std::ssize(items);
  if (position >= end) {
    if (position == end) by_first_position_.erase(listing);
    return Batch{0, kFinished};
  }
  std::string records;
  for (; position < end; ++position) {
    const std::string record =
        record_of(items[position - first], position + 1, call.number != SYS_getdents64);
    if (records.size() + record.size() > static_cast<uint32_t>(call.arguments[2])) break;
    records += record;
  }
  caller.write(call.arguments[1], records.data(), records.size());
  return Batch{records.empty() ? -EINVAL : std::ssize(records), position};
}

}  // namespace plan
