#pragma once

#include "card/card.hpp"

namespace plan {

// A row of data/cards.csv, or a slice of one.
struct KnownCard {
  Card card;
  Strings other_names;
  int size_gb = 0;          // As it is sold.
  bool is_derived = false;  // No log has shown its usable memory, so that follows from its size.
  bool is_advised = false;  // It is common enough for advice to name it.
  bool has_ecc = false;     // As it is often run, error correction takes a part of its memory.
  int mig_parts = 0;        // Into how many parts MIG cuts its memory; 0 without MIG.

  // For its speed.
  int base_clock_mhz = 0;
  int bus_bits = 0;
  int pcie_generation = 0;
  int pcie_lanes = 0;
  bool has_nvlink = false;
  bool holds_boost = false;
  double tensor_share = 1;  // Of the rate of its architecture's tensor cores.
};

// The fields of each line of a table in data/, without its comments.
std::vector<Strings> rows_of(std::string_view file);

// Of the cards that go by one name, the first is the one that is meant.
const std::vector<KnownCard>& catalogue();

// What CUDA can be relied on to report of a card of this size and kind.
Bytes derived_usable_bytes(const KnownCard& known);

// The "3g.40gb" of a MIG slice's name.
struct MigProfile {
  int compute_parts = 0;
  int size_gb = 0;

  std::string name() const { return strf("{}g.{}gb", compute_parts, size_gb); }
};

// Nothing if the card cannot be cut like that.
std::optional<KnownCard> mig_slice(const KnownCard& whole, MigProfile profile);

}  // namespace plan
