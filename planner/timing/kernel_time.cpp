#include "timing/kernel_time.hpp"

#include <cmath>

namespace plan {
namespace {

TensorFamily tensor_family(int capability) {
  if (capability < 80) return TensorFamily::volta;
  // The GeForce line's Blackwell has no warpgroup instructions.
  return capability < 90 || capability >= 120 ? TensorFamily::ampere : TensorFamily::hopper;
}

}  // namespace

KernelClock::KernelClock(const CardRates& rates, const Efficiencies& reached)
    : rates_(rates),
      reached_(reached),
      clock_share_(std::pow(rates.base_clock_share, reached.base_clock_weight)),
      cycles_per_second_(rates.clock_hertz * clock_share_ * rates.multiprocessors) {}

double KernelClock::tensor_rate(const Kernel& kernel) const {
  if (static_cast<size_t>(kernel.kind) >= Efficiencies::kTensorKinds) return 0;
  if (kernel.dtype == DType::float16) return rates_.float16_rate;
  if (kernel.dtype == DType::bfloat16) return rates_.bfloat16_rate;
  return kernel.dtype == DType::float32 && kernel.may_use_tf32 ? rates_.tf32_rate : 0;
}

double KernelClock::card_seconds(const Kernel& kernel) const {
  const auto kind = static_cast<size_t>(kernel.kind);
  const double size_bytes = to_double(element_bytes(kernel.dtype));
  const double sweep_seconds =
      kernel.traffic_bytes / (rates_.memory_bytes_per_second * reached_.bandwidth_share);
  double busy_seconds = 0;
  double turning_seconds = 0;
  if (kind >= Efficiencies::kArithmeticKinds) {
    busy_seconds = kernel.traffic_bytes / size_bytes * reached_.cycles_per_element[kind] / cycles_per_second_;
  } else if (const double rate = tensor_rate(kernel); rate > 0) {
    const double fed_rate =
        reached_.fed_operations_per_cycle[static_cast<size_t>(tensor_family(rates_.capability))] *
        cycles_per_second_ * 2 / size_bytes;
    busy_seconds = kernel.operations * (1 + reached_.tensor_tile_width / kernel.width) *
                   (1 / (rate * clock_share_) + 1 / fed_rate) / reached_.tensor_share[kind];
    if (kernel.needs_turning) turning_seconds = reached_.turning_sweeps * sweep_seconds;
  } else {
    const double plain_rate = kernel.dtype == DType::float64 ? rates_.float64_rate : rates_.float32_rate;
    const double tiles = kind < Efficiencies::kTensorKinds ? 1 + reached_.plain_tile_width / kernel.width : 1;
    busy_seconds = kernel.operations * tiles / (plain_rate * clock_share_ * reached_.plain_share[kind]);
  }
  if (kind < Efficiencies::kArithmeticKinds)
    busy_seconds *= 1 + reached_.filling_results * rates_.multiprocessors / kernel.results;
  // A roofline with a rounded corner: where both take as long, neither hides the other wholly.
  return reached_.launch_cycles / rates_.clock_hertz + turning_seconds +
         std::sqrt(busy_seconds * busy_seconds + sweep_seconds * sweep_seconds);
}

double KernelClock::host_seconds(const Kernel& kernel) const {
  return kernel.kind <= Kernel::Kind::frozen_norm ? reached_.host_seconds_in_library : reached_.host_seconds;
}

}  // namespace plan
