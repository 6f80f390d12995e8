#pragma once

#include "card/card.hpp"

namespace plan {

// A card's data sheet, as far as it decides speed. Arithmetic is dense, in operations a second at the boost
// clock, with sums in float32.
struct CardRates {
  int capability = 0;
  int multiprocessors = 0;
  double float64_rate = 0;
  double float32_rate = 0;
  double tf32_rate = 0;  // This and the next two are 0 where no tensor core takes the format.
  double float16_rate = 0;
  double bfloat16_rate = 0;
  double memory_bytes_per_second = 0;
  double clock_hertz = 0;
  double base_clock_share = 1;  // Of the boost clock: what the card can hold at its power limit.
  // In one direction. The second is 0 without NVLink.
  double pcie_bytes_per_second = 0;
  double nvlink_bytes_per_second = 0;
};

// A card that the catalogue lacks is scaled from the nearest one of its architecture.
CardRates rates_of(const Card& card);

}  // namespace plan
