#include "card/rates.hpp"

#include <cmath>

#include "card/card_names.hpp"

namespace plan {
namespace {

// Of one multiprocessor in one clock, from NVIDIA's whitepaper on each architecture.
struct OperationsPerClock {
  double float64 = 0;
  double float32 = 0;
  double tensor = 0;  // In half precision. TF32 runs at half of this.
};

OperationsPerClock operations_per_clock(int capability) {
  switch (capability) {
    case 60: return {64, 128, 0};
    case 70: return {64, 128, 1024};
    case 72:
    case 75: return {4, 128, 1024};
    case 80: return {64, 128, 2048};
    case 87: return {4, 256, 2048};
    case 90: return {128, 256, 4096};
    case 100: return {128, 256, 8192};
    case 103:
    case 110: return {4, 256, 8192};
    default: break;
  }
  if (capability < 50) return {128, 384, 0};
  return capability < 70 ? OperationsPerClock{8, 256, 0} : OperationsPerClock{4, 256, 1024};
}

// 4, 6, 12 and 18 links of 20 or 25 GB/s, and from Blackwell on 18 of 50.
double nvlink_bytes_per_second(int capability) {
  return capability < 70    ? 80e9
         : capability < 80  ? 150e9
         : capability < 90  ? 300e9
         : capability < 100 ? 450e9
                            : 900e9;
}

const KnownCard& pattern_for(const Card& card) {
  const std::vector<KnownCard>& all = catalogue();
  std::string name = card.name.substr(0, card.name.find(" MIG "));
  if (std::ranges::none_of(all, [&](const KnownCard& known) { return known.card.name == name; })) {
    if (const std::vector<KnownCard> named = cards_named(name); !named.empty()) name = named[0].card.name;
  }
  return *std::ranges::min_element(all, {}, [&](const KnownCard& known) {
    return std::tuple(std::abs(known.card.capability - card.capability), known.card.name != name,
                      std::abs(known.card.multiprocessors - card.multiprocessors));
  });
}

}  // namespace

CardRates rates_of(const Card& card) {
  const KnownCard& known = pattern_for(card);
  const Card& pattern = known.card;
  const OperationsPerClock each = operations_per_clock(pattern.capability);
  const double clock_hertz = 1e3 * pattern.clock_khz;
  const double clocks = clock_hertz * card.multiprocessors;
  const double tensor_rate = clocks * each.tensor * known.tensor_share;
  const bool is_ampere_or_later = card.capability >= 80;
  // A slice has its share of the memory's channels. Each of those moves data on both edges of the clock.
  const double channel_share =
      card.platform == Platform::mig
          ? std::min(to_double(card.nominal_bytes) / to_double(pattern.nominal_bytes), 1.0)
          : 1;
  constexpr double kThirdGenerationLaneBytesPerSecond = 8e9 * 128 / 130 / 8;  // Each later one doubles it.
  return {.capability = card.capability,
          .multiprocessors = card.multiprocessors,
          .float64_rate = clocks * each.float64,
          .float32_rate = clocks * each.float32,
          .tf32_rate = is_ampere_or_later ? tensor_rate / 2 : 0,
          .float16_rate = tensor_rate,
          .bfloat16_rate = is_ampere_or_later ? tensor_rate : 0,
          .memory_bytes_per_second = 2e3 * pattern.memory_clock_khz * known.bus_bits / 8 * channel_share,
          .clock_hertz = clock_hertz,
          .base_clock_share = known.holds_boost ? 1 : 1e6 * known.base_clock_mhz / clock_hertz,
          .pcie_bytes_per_second =
              std::ldexp(kThirdGenerationLaneBytesPerSecond * known.pcie_lanes, known.pcie_generation - 3),
          .nvlink_bytes_per_second = known.has_nvlink ? nvlink_bytes_per_second(pattern.capability) : 0};
}

}  // namespace plan
