#pragma once

#include "card/rates.hpp"
#include "timing/efficiencies.hpp"

namespace plan {

// How long kernels take on one card, by estimate.
class KernelClock {
 public:
  explicit KernelClock(const CardRates& rates, const Efficiencies& reached = fitted_efficiencies());

  double card_seconds(const Kernel& kernel) const;
  double host_seconds(const Kernel& kernel) const;  // To launch it.

 private:
  double tensor_rate(const Kernel& kernel) const;  // 0 where it does not run on tensor cores.

  CardRates rates_;
  const Efficiencies& reached_;
  double clock_share_;        // Under load, of the boost clock.
  double cycles_per_second_;  // Of all the multiprocessors together.
};

}  // namespace plan
