#include "card/catalogue.hpp"

#include <array>
#include <cmath>

#include "base/embedded.hpp"

namespace plan {
namespace {

KnownCard card_in(const Strings& row) {
  enum Column {
    name,
    capability,
    multiprocessors,
    size,
    usable,
    l2,
    clock,
    memory_clock,
    base_clock,
    bus,
    pcie,
    traits,
    source,
    others
  };
  const auto number = [&](Column column) { return std::stoi(row.at(column)); };
  const auto is = [&](const char* trait) { return has_text(row[traits], trait); };
  const MultiprocessorLimits limits = multiprocessor_limits(number(capability));
  KnownCard known{.card = {.name = row[name],
                           .capability = number(capability),
                           .multiprocessors = number(multiprocessors),
                           .nominal_bytes = number(size) * kGiB,
                           .l2_bytes = number(l2),
                           .shared_per_block_bytes = limits.shared_per_block_bytes,
                           .threads_per_multiprocessor = limits.threads,
                           .clock_khz = number(clock) * 1000,
                           .memory_clock_khz = number(memory_clock) * 1000,
                           .platform = is("shared") ? Platform::shared_memory : Platform::standard},
                  .other_names = row.at(others).empty() ? Strings() : split(row[others], ';'),
                  .size_gb = number(size),
                  .is_derived = row[usable].empty(),
                  .is_advised = is("advised"),
                  .has_ecc = is("ecc"),
                  .mig_parts = is("mig8")   ? 8
                               : is("mig4") ? 4
                                            : 0,
                  .base_clock_mhz = number(base_clock),
                  .bus_bits = number(bus),
                  .pcie_generation = number(pcie),
                  .pcie_lanes = std::stoi(row[pcie].substr(2)),
                  .has_nvlink = is("nvlink"),
                  .holds_boost = is("holds-boost"),
                  .tensor_share = is("no-tensor")        ? 0
                                  : is("quarter-tensor") ? 0.25
                                  : is("half-tensor")    ? 0.5
                                                         : 1};
  known.card.total_bytes = known.is_derived ? derived_usable_bytes(known) : std::stoll(row[usable]);
  return known;
}

// The share of the card's memory that the profile is named after. The pairs are those of NVIDIA's MIG guide.
std::optional<double> memory_share(const KnownCard& whole, MigProfile profile) {
  struct Cut {
    int parts, compute_parts, memory_parts;
  };
  constexpr auto kCuts = std::to_array<Cut>(
      {{8, 1, 1}, {8, 1, 2}, {8, 2, 2}, {8, 3, 4}, {8, 4, 4}, {8, 7, 8}, {4, 1, 1}, {4, 2, 2}, {4, 4, 4}});
  constexpr double kNameTolerance = 0.08;  // Drivers have called one slice both 1g.11gb and 1g.12gb.
  for (const Cut& cut : kCuts) {
    const double share = static_cast<double>(cut.memory_parts) / cut.parts;
    if (cut.parts == whole.mig_parts && cut.compute_parts == profile.compute_parts &&
        std::abs(profile.size_gb / (share * whole.size_gb) - 1) <= kNameTolerance)
      return share;
  }
  return std::nullopt;
}

// Small slices lose the most to the driver. These shares lie below those of every slice in
// data/mig_slices.csv.
double usable_part_of_slice(double share) { return share < 0.25 ? 0.85 : share < 0.5 ? 0.9 : 0.97; }

}  // namespace

std::vector<Strings> rows_of(std::string_view file) {
  std::vector<Strings> rows;
  for (const std::string& line : split(embedded_files().at(file), '\n')) {
    if (!line.empty() && line[0] != '#') rows.push_back(split(line, ','));
  }
  return rows;
}

const std::vector<KnownCard>& catalogue() {
  static const std::vector<KnownCard> cards = [] {
    std::vector<KnownCard> all;
    for (const Strings& row : rows_of("data/cards.csv")) all.push_back(card_in(row));
    return all;
  }();
  return cards;
}

// The driver keeps a part that grows with the size and a fixed part, to which the firmware of Turing and
// later adds. Both lie above what any log behind data/cards.csv shows. A board's kernel keeps more still.
Bytes derived_usable_bytes(const KnownCard& known) {
  const Bytes size_bytes = known.size_gb * kGiB;
  if (known.card.platform == Platform::shared_memory) return size_bytes - size_bytes / 16 - kGiB;
  const Bytes checked_bytes = known.has_ecc ? size_bytes - size_bytes / 16 : size_bytes;
  return checked_bytes - checked_bytes / 128 -
         (known.card.capability >= kTuringCapability ? 448 : 128) * kMiB;
}

std::optional<KnownCard> mig_slice(const KnownCard& whole, MigProfile profile) {
  const std::optional<double> share = memory_share(whole, profile);
  if (!share) return std::nullopt;
  const double compute_share = profile.compute_parts / (whole.mig_parts == 8 ? 7.0 : whole.mig_parts);
  KnownCard slice{.card = whole.card, .size_gb = profile.size_gb, .is_derived = true};
  Card& card = slice.card;
  card.name += " MIG " + profile.name();
  card.platform = Platform::mig;
  card.multiprocessors = 2 * static_cast<int>(card.multiprocessors * std::max(compute_share, *share) / 2);
  card.total_bytes = scaled_by(card.total_bytes, *share * usable_part_of_slice(*share));
  card.nominal_bytes = scaled_by(card.nominal_bytes, *share);
  card.l2_bytes = scaled_by(card.l2_bytes, *share);
  static const std::vector<Strings> listed = rows_of("data/mig_slices.csv");
  for (const Strings& row : listed) {
    if (std::stoi(row[0]) != card.capability || std::stoi(row[1]) != whole.size_gb ||
        row[2] != profile.name())
      continue;
    card.multiprocessors = std::stoi(row[3]);
    card.total_bytes = scaled_by(kGiB, std::stod(row[4]));
    slice.is_derived = false;
  }
  return slice;
}

}  // namespace plan
