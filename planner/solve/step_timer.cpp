#include "solve/step_timer.hpp"

#include <bit>

namespace plan {
namespace {

Remembered::Numbers numbers_of(const OwnTime& own) {
  const auto bits = [](double seconds) { return std::bit_cast<int64_t>(seconds); };
  return {bits(own.forward_seconds),  bits(own.backward_seconds), bits(own.update_seconds),
          own.link.all_reduced_bytes, own.link.shared_bytes,      own.link.own_bytes,
          own.link.rendezvous};
}

OwnTime own_time_from(const Remembered::Numbers& n) {
  const auto seconds = [&](size_t at) { return std::bit_cast<double>(n.at(at)); };
  return {seconds(0), seconds(1), seconds(2), {n.at(3), n.at(4), n.at(5), n.at(6)}};
}

}  // namespace

StepTimer::StepTimer(const Job& timed) : job(timed), remembered_(timed) {
  for (size_t i = 0; i < job.gpus.size(); ++i)
    rates_.push_back(i > 0 && job.gpus[i].card == job.gpus[i - 1].card ? rates_.back()
                                                                       : rates_of(job.gpus[i].card));
}

Link StepTimer::link_of(const Placement& team) const {
  std::vector<CardRates> cards;
  for (const int gpu : team.gpus) cards.push_back(rates_[gpu]);
  return link_between(cards);
}

OwnTime StepTimer::work_out(int gpu, const GpuShare& share, bool takes_timings) const {
  const StepWork work = step_work(job.workload, job.gpus[gpu].card.hardware(), share);
  return own_time(work, KernelClock(rates_[gpu]),
                  takes_timings
                      ? timed_seconds(work, job.engines(job.gpus[gpu]), job.workload.options.autotune)
                      : std::vector<double>());
}

const OwnTime& StepTimer::estimate(const Placement& team, int position, int64_t chunk, int64_t total) {
  const int gpu = team.gpus[position];
  const Card& card = job.gpus[gpu].card;
  const std::pair key{card.name, gpu_share(job, team, position, chunk, total)};
  if (const auto known = estimates_.find(key); known != estimates_.end()) return known->second;
  const Remembered::Numbers numbers =
      remembered_.about(key.second, strf("seconds {} {}", card.name, card.multiprocessors),
                        [&] { return numbers_of(work_out(gpu, key.second, false)); });
  return estimates_[key] = own_time_from(numbers);
}

double StepTimer::estimated_seconds(const Placement& placement) {
  const Link link = link_of(placement);
  const int64_t total = placement.total();
  double slowest = 0;
  for (int position = 0; position < link.gpus; ++position)
    slowest = std::max(
        slowest, parallel_seconds(estimate(placement, position, placement.chunks[position], total), link));
  return slowest + serial_seconds(estimate(placement, 0, placement.chunks[0], total), link);
}

std::vector<StepTime> StepTimer::step_times(const Placement& placement) {
  std::vector<OwnTime> own;
  for (int position = 0; position < std::ssize(placement.gpus); ++position) {
    const int gpu = placement.gpus[position];
    own.push_back(job.engines(job.gpus[gpu]).has_timings()
                      ? work_out(gpu, gpu_share(job, placement, position), true)
                      : estimate(placement, position, placement.chunks[position], placement.total()));
  }
  const Link link = link_of(placement);
  std::vector<StepTime> times;
  times.reserve(own.size());
  for (const OwnTime& each : own)
    times.push_back({parallel_seconds(each, link) + serial_seconds(own[0], link), each.source});
  return times;
}

}  // namespace plan
