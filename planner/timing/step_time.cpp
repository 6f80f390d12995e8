#include "timing/step_time.hpp"

namespace plan {
namespace {

// Neither is fitted, since no published run here has more than one GPU. PCIe's packets carry 128 bytes
// behind some 30 of headers and acknowledgements, and NVLink is taken to lose as much.
constexpr double kLinkShare = 0.8;
// NCCL's own model of a ring over PCIe (tuning.cc) has this for each GPU on the way round and back.
constexpr double kHopSeconds = 5.7e-6;

}  // namespace

std::vector<double> timed_seconds(const StepWork& work, EngineSource& engines, bool autotunes) {
  std::vector<double> seconds;
  for (const CudnnOperation& operation : work.cudnn_operations) {
    const std::vector<Engine> timed = engines.timed_engines(operation);
    const auto chosen = autotunes ? std::ranges::min_element(timed, {}, &Engine::nanoseconds) : timed.begin();
    seconds.push_back(chosen == timed.end() ? 0 : 1e-9 * to_double(chosen->nanoseconds));
  }
  return seconds;
}

// The host launches one kernel after another, and the card starts each when it has it and is free. The loop
// is taken to wait for the card once in each step, as one does that reads its loss.
OwnTime own_time(const StepWork& work, const KernelClock& clock, std::span<const double> timed) {
  OwnTime own{.link = work.link};
  double launched_at = 0;
  double finished_at = 0;
  double timed_less_untimed_operations = 0;
  for (const Kernel& kernel : work.kernels) {
    const bool is_timed =
        kernel.cudnn_operation != kNone && !timed.empty() && timed[kernel.cudnn_operation] > 0;
    const double card_seconds = is_timed ? timed[kernel.cudnn_operation] : clock.card_seconds(kernel);
    timed_less_untimed_operations += (is_timed ? 1 : -1) * kernel.times * kernel.operations;
    launched_at += kernel.times * clock.host_seconds(kernel);
    const double added = std::max(finished_at + kernel.times * card_seconds, launched_at) - finished_at;
    finished_at += added;
    (kernel.phase == Phase::backward    ? own.backward_seconds
     : kernel.phase == Phase::optimizer ? own.update_seconds
                                        : own.forward_seconds) += added;
  }
  if (timed_less_untimed_operations > 0) own.source = Source::measured;
  return own;
}

Link link_between(std::span<const CardRates> cards) {
  const double nvlink =
      std::ranges::min(cards, {}, &CardRates::nvlink_bytes_per_second).nvlink_bytes_per_second;
  const double pcie = std::ranges::min(cards, {}, &CardRates::pcie_bytes_per_second).pcie_bytes_per_second;
  return {.gpus = static_cast<int>(cards.size()), .bytes_per_second = kLinkShare * std::max(nvlink, pcie)};
}

// In a ring, each GPU sends all but its own part twice: to be summed, and as the sum.
double parallel_seconds(const OwnTime& own, const Link& link) {
  const double hops = 2.0 * (link.gpus - 1);
  const double ring_seconds =
      hops / link.gpus * to_double(own.link.all_reduced_bytes) / link.bytes_per_second;
  const bool updates_by_itself = own.link.shared_bytes == 0;
  return own.forward_seconds + std::max(own.backward_seconds, ring_seconds) +
         to_double(own.link.own_bytes) / link.bytes_per_second +
         to_double(own.link.rendezvous) * hops * kHopSeconds + (updates_by_itself ? own.update_seconds : 0);
}

double serial_seconds(const OwnTime& first, const Link& link) {
  if (first.link.shared_bytes == 0) return 0;
  return to_double(first.link.shared_bytes) / link.bytes_per_second + first.update_seconds;
}

}  // namespace plan
