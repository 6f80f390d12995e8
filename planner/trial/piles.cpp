#include "trial/piles.hpp"

#include <set>
#include <unordered_map>

#include "trial/turnover.hpp"

namespace plan {
namespace {

using RowKind = LedgerRow::Kind;

// A pass in which memory piles up.
struct Pile {
  Turnover batch;  // The one that stands for the unseen ones.
  PileProjected facts;
  Location where;
  size_t last_fetch = 0;
  std::set<Bytes> joined_sizes;  // That a tensor has if it joins all that was seen of one series.

  int64_t unseen_batches() const { return facts.whole_batches - facts.seen_batches; }
};

// Labels and images of varying size grow by chance, but not twice by the same amount. Where only two batches
// can be compared, a join shows in that it grew by another tensor of its batch.
bool grows_steadily(const CardLedger& ledger, const Allocations& allocations,
                    const std::vector<Turnover>& batches, const Turnover& batch) {
  if (batches.size() > 2) return std::ranges::count(batches, batch.net_bytes, &Turnover::net_bytes) > 1;
  for (size_t at = batch.begin; at < batch.end; ++at) {
    if (ledger.rows[at].kind == RowKind::allocate && allocations.at(at).bytes == batch.net_bytes) return true;
  }
  return false;
}

std::optional<Pile> pile_in(const CardLedger& ledger, const Allocations& allocations,
                            const std::vector<size_t>& fetches, const SeenEpoch& epoch) {
  std::vector<Turnover> batches;
  for (size_t i = 2; i < fetches.size(); ++i) {
    // Work that was brought forward may let go of the pile, long before the real run would.
    if (std::any_of(&ledger.rows[fetches[i - 1]], &ledger.rows[fetches[i]],
                    [](const LedgerRow& row) { return row.kind == RowKind::hurry; }))
      break;
    batches.push_back(turnover_of(ledger, allocations, fetches[i - 1], fetches[i]));
    if (batches.back().net_bytes <= 0) return std::nullopt;
  }
  if (batches.size() < 2) return std::nullopt;
  // The median, so that neither something that is made once nor a batch with few objects decides.
  std::vector<Bytes> nets(batches.size());
  std::ranges::transform(batches, nets.begin(), &Turnover::net_bytes);
  std::ranges::sort(nets);
  Pile pile{.batch = *std::ranges::find(batches.rbegin(), batches.rend(), nets[(nets.size() - 1) / 2],
                                        &Turnover::net_bytes),
            .facts = {.seen_batches = epoch.batches, .whole_batches = epoch.whole_batches},
            .where = epoch.where,
            .last_fetch = fetches.back()};
  if (!grows_steadily(ledger, allocations, batches, pile.batch)) pile.batch.growth_bytes.clear();
  Bytes all_series_bytes = 0;
  for (const size_t at : pile.batch.kept) {
    pile.facts.batch_bytes += allocations.at(at).bytes;
    pile.joined_sizes.insert(ledger.rows[at].values[1] * epoch.batches);
    all_series_bytes += ledger.rows[at].values[1] * epoch.batches;
  }
  pile.joined_sizes.insert(all_series_bytes);
  for (const auto& [at, bytes] : pile.batch.growth_bytes) pile.facts.batch_bytes += bytes;
  pile.facts.is_joined = !pile.batch.growth_bytes.empty();
  return pile;
}

// Copies a ledger, and writes out the unseen batches of each pile on the way.
class Projector {
 public:
  Projector(const CardLedger& seen, const Allocations& allocations)
      : seen_(seen), allocations_(allocations) {}

  std::vector<LedgerRow> run(const std::vector<Pile>& piles) {
    const Pile* ended = nullptr;  // While the script works on what that pass has left.
    for (size_t at = 0; at < seen_.rows.size(); ++at) {
      LedgerRow row = seen_.rows[at];
      const bool trains = row.kind == RowKind::phase && static_cast<Phase>(row.values[0]) == Phase::backward;
      if (row.kind == RowKind::fetch || trains) ended = nullptr;
      for (const Pile& pile : piles) {
        if (at == pile.batch.end) write_unseen_batches(pile, piles.size());
        if (at != pile.last_fetch) continue;
        ended = &pile;
        joined_bytes_ = pile.facts.is_joined ? pile.facts.batch_bytes * pile.facts.seen_batches : 0;
      }
      if (row.kind == RowKind::allocate && ended != nullptr) lengthen_if_joined(*ended, row.values[1]);
      if (row.kind == RowKind::allocate && ended == nullptr) earlier_sizes_.insert(row.values[1]);
      const auto heirs = row.kind == RowKind::free ? heirs_.extract(row.values[0]) : Heirs::node_type();
      if (!heirs) rows_.push_back(std::move(row));
      for (const int64_t address : heirs ? heirs.mapped() : std::vector<int64_t>()) free(address);
    }
    return std::move(rows_);
  }

 private:
  using Heirs = std::unordered_map<int64_t, std::vector<int64_t>>;

  // Enough for the allocator's gaps to build up, and few enough to replay in a moment.
  static constexpr int64_t kMostRows = 400'000;
  static constexpr int64_t kLeastWrittenBatches = 4;
  // From a byte to int64, which is the most that a copy of a tensor grows.
  static constexpr int64_t kWidestConversion = 8;

  int64_t address_at(size_t at) const { return seen_.rows[at].values[0]; }
  void free(int64_t address) { rows_.push_back({RowKind::free, {address}}); }

  int64_t allocate_like(size_t at, Bytes bytes) {
    rows_.push_back({RowKind::allocate,
                     {--last_address_, std::min(bytes, limits::kTensorBytes), seen_.rows[at].values[2]}});
    return last_address_;
  }

  // After the pass, a tensor of the pile's size joins it, and what follows at new sizes is made from that.
  void lengthen_if_joined(const Pile& pile, Bytes& bytes) {
    const bool joins = pile.joined_sizes.contains(bytes);
    const bool follows = bytes <= joined_bytes_ * kWidestConversion && bytes % pile.facts.seen_batches == 0 &&
                         !earlier_sizes_.contains(bytes);
    if (joins) joined_bytes_ = std::max(joined_bytes_, bytes);
    if (joins || follows) bytes = times(bytes / pile.facts.seen_batches, pile.facts.whole_batches);
  }

  static Bytes times(Bytes bytes, int64_t count) {
    return count > 0 && bytes > limits::kTensorBytes / count ? limits::kTensorBytes : bytes * count;
  }

  // In a long pass, each batch that is written stands for several.
  void write_unseen_batches(const Pile& pile, size_t piles) {
    const Turnover& batch = pile.batch;
    const int64_t unseen = pile.unseen_batches();
    const int64_t most_rows = kMostRows / static_cast<int64_t>(piles);
    const int64_t written = std::min(
        unseen,
        std::max<int64_t>(most_rows / static_cast<int64_t>(batch.end - batch.begin), kLeastWrittenBatches));
    const bool merges_kept = unseen > most_rows / std::max<int64_t>(std::ssize(batch.kept), 1);
    for (const size_t at : batch.kept) heirs_[address_at(at)] = {address_at(at)};
    for (const auto& [freed_at, at] : batch.replacements) heirs_[address_at(at)] = {address_at(at)};
    int64_t done = 0;
    for (const int64_t stands_for : levelled(unseen, written))
      write_batch(batch, stands_for, done += stands_for, merges_kept);
  }

  void write_batch(const Turnover& batch, int64_t stands_for, int64_t done, bool merges_kept) {
    std::unordered_map<size_t, int64_t> addresses;  // By the row of the block that each is like.
    for (size_t at = batch.begin; at < batch.end; ++at) {
      const LedgerRow& row = seen_.rows[at];
      if (row.kind == RowKind::allocate && has_item(batch.kept, at)) {
        const Bytes bytes = merges_kept ? times(allocations_.at(at).bytes, stands_for) : row.values[1];
        for (int64_t i = 0; i < (merges_kept ? 1 : stands_for); ++i)
          heirs_[address_at(at)].push_back(allocate_like(at, bytes));
      } else if (row.kind == RowKind::allocate &&
                 (allocations_.at(at).freed_at < batch.end || heirs_.contains(address_at(at)))) {
        const auto growth = batch.growth_bytes.find(at);
        addresses[at] = allocate_like(
            at, row.values[1] + (growth == batch.growth_bytes.end() ? 0 : times(growth->second, done)));
      } else if (row.kind == RowKind::free && batch.replacements.contains(at)) {
        free(heirs_.at(address_at(batch.replacements.at(at))).front());
      } else if (row.kind == RowKind::free && addresses.contains(allocations_.at(at).allocated_at)) {
        free(addresses.at(allocations_.at(at).allocated_at));
      } else if (row.marks_part()) {
        rows_.push_back(row);
      }
    }
    for (const auto& [freed_at, at] : batch.replacements) heirs_[address_at(at)] = {addresses.at(at)};
  }

  const CardLedger& seen_;
  const Allocations& allocations_;
  std::vector<LedgerRow> rows_;
  int64_t last_address_ = 0;  // Those of unseen blocks are below 0, so no real one has them.
  Heirs heirs_;               // By the address of a seen block: the blocks that go when the script frees it.
  std::set<Bytes> earlier_sizes_;
  Bytes joined_bytes_ = 0;
};

}  // namespace

std::optional<WholePasses> with_whole_passes(const CardLedger& ledger, const Allocations& allocations,
                                             const std::vector<SeenEpoch>& epochs, Bytes least_bytes) {
  std::map<int64_t, std::vector<size_t>> fetches;
  for (size_t at = 0; at < ledger.rows.size(); ++at) {
    if (ledger.rows[at].kind == RowKind::fetch) fetches[ledger.rows[at].values[0]].push_back(at);
  }
  std::vector<Pile> piles;
  Findings findings;
  std::set<std::string> places;
  for (const auto& [number, rows] : fetches) {
    const SeenEpoch& epoch = epochs.at(number);
    const std::optional<Pile> pile =
        epoch.whole_batches > epoch.batches ? pile_in(ledger, allocations, rows, epoch) : std::nullopt;
    if (!pile || pile->facts.batch_bytes < ceil_div(least_bytes, pile->unseen_batches())) continue;
    piles.push_back(*pile);
    if (places.insert(pile->where.prefix()).second) findings.emplace_back(pile->facts, pile->where);
  }
  if (piles.empty()) return std::nullopt;
  return WholePasses{Projector(ledger, allocations).run(piles), findings};
}

}  // namespace plan
