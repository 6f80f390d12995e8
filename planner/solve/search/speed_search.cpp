#include "solve/search/speed_search.hpp"

#include "schedule/replicas.hpp"
#include "solve/search/batch_search.hpp"
#include "solve/search/fastest_split.hpp"
#include "solve/search/scan.hpp"

namespace plan {
namespace {

// What a team's GPUs can hold of a total. The functions are those of a SplitProblem.
struct TeamRoom {
  std::function<int64_t(int position, int64_t total)> bound;
  std::function<bool(int position, int64_t chunk, int64_t total)> may_fit;  // It is within the bound.
  std::function<bool(int position, int64_t chunk, int64_t total)> fits;
  std::function<int64_t(int position, int64_t total)> largest_chunk;
};

// By the tensors alone, which is quick and too hopeful.
TeamRoom tensors_room(const Job& job, TeamSearch& team) {
  const auto bound = [&team, least = job.least_chunk()](int position, int64_t total) {
    return team.tensor_bound(position, least, total, total);
  };
  const auto may_fit = [&team](int position, int64_t chunk, int64_t total) {
    return team.headroom(position, chunk, total).value_or(-1) >= 0;
  };
  return {.bound = bound, .may_fit = may_fit, .fits = may_fit, .largest_chunk = bound};
}

TeamRoom replayed_room(const Job& job, TeamSearch& team) {
  TeamRoom room = tensors_room(job, team);
  room.fits = [&team](int position, int64_t chunk, int64_t total) {
    return team.fits(position, chunk, total);
  };
  room.largest_chunk = [&team, least = job.least_chunk()](int position, int64_t total) {
    return team.cap(position, least, total, total);
  };
  return room;
}

TeamRoom room_up_to(const std::vector<int64_t>& caps) {
  const auto cap = [caps](int position, int64_t /*total*/) { return caps[position]; };
  const auto fits = [caps](int position, int64_t chunk, int64_t /*total*/) {
    return chunk <= caps[position];
  };
  return {.bound = cap, .may_fit = fits, .fits = fits, .largest_chunk = cap};
}

// Keeps the placement with the most images a second of those that it is asked to try.
class SpeedRecord {
 public:
  explicit SpeedRecord(StepTimer& timer, double beaten_rate = 0)
      : timer_(timer), job_(timer.job), best_rate_(beaten_rate) {}

  void offer(const Placement& placement) {
    if (const double rate = timer_.estimated_images_per_second(placement); rate > best_rate_) {
      best = placement;
      best_rate_ = rate;
    }
  }

  void try_total(Placement team, const TeamRoom& room, int64_t total) {
    const bool is_even = team.gpus.size() == 1 || job_.split() == Split::even;
    const auto chunks = is_even ? even_chunks(team, room, total) : uneven_chunks(team, room, total);
    if (!chunks) return;
    team.gpus.resize(chunks->size());
    team.chunks = *chunks;
    offer(team);
  }

  // While every GPU can still take more, a longer step only spreads its fixed costs over more images. So the
  // best total is one at which some GPU is just full, and the others take what they can in the same time.
  void try_balanced_totals(const Placement& full, const TeamRoom& room, const BatchLimits& limits) {
    if (full.gpus.size() == 1 || job_.split() == Split::even) return;
    const Link link = timer_.link_of(full);
    const auto seconds = [&](int position, int64_t chunk) {
      return parallel_seconds(timer_.estimate(full, position, chunk, full.total()), link);
    };
    std::set<double> deadlines;
    for (int position = 0; position < link.gpus; ++position)
      deadlines.insert(seconds(position, full.chunks[position]));
    std::set<int64_t, std::greater<>> totals;
    for (const double deadline : deadlines) {
      Placement in_time = full;
      for (int position = 0; position < link.gpus; ++position) {
        const auto spare_nanoseconds = [&](int64_t chunk) {
          return static_cast<int64_t>(std::floor(1e9 * (deadline - seconds(position, chunk))));
        };
        in_time.chunks[position] =
            std::max(last_with_headroom(job_.least_chunk(), full.chunks[position], spare_nanoseconds),
                     job_.least_chunk());
      }
      if (job_.split() == Split::first_plus_even)
        std::fill(in_time.chunks.begin() + 1, in_time.chunks.end(),
                  *std::min_element(in_time.chunks.begin() + 1, in_time.chunks.end()));
      // Chunks are whole, so one image more may be worth the wait for it.
      const int64_t below = in_time.total() / limits.multiple_of * limits.multiple_of;
      totals.insert({below, below + limits.multiple_of});
    }
    for (const int64_t total : totals) {
      if (total > 0 && total <= std::min(full.total(), limits.most)) try_total(full, room, total);
    }
  }

  std::optional<Placement> best;

 private:
  using Chunks = std::vector<int64_t>;

  // As the trainer divides it, which may leave the last GPUs idle.
  std::optional<Chunks> even_chunks(Placement team, const TeamRoom& room, int64_t total) {
    const auto gpus = static_cast<int>(team.gpus.size());
    team.chunks = gpus == 1 ? Chunks{total} : default_split(job_, total, gpus);
    if (is_distributed(job_.workload, gpus) && !team.is_level()) return std::nullopt;
    team.gpus.resize(team.chunks.size());
    for (int position = 0; position < std::ssize(team.chunks); ++position) {
      const int64_t chunk = team.chunks[position];
      if (chunk < job_.least_chunk() || !room.may_fit(position, chunk, total)) return std::nullopt;
    }
    if (timer_.estimated_images_per_second(team) <= best_rate_) return std::nullopt;
    for (int position = 0; position < std::ssize(team.chunks); ++position) {
      if (!room.fits(position, team.chunks[position], total)) return std::nullopt;
    }
    return team.chunks;
  }

  std::optional<Chunks> uneven_chunks(const Placement& team, const TeamRoom& room, int64_t total) {
    const Link link = timer_.link_of(team);
    SplitProblem problem{
        .total = total,
        .least_chunk = job_.least_chunk(),
        .seconds =
            [&](int position, int64_t chunk) {
              return parallel_seconds(timer_.estimate(team, position, chunk, total), link);
            },
        .fits = [&](int position, int64_t chunk) { return room.fits(position, chunk, total); },
        .largest_chunk = [&](int position) { return room.largest_chunk(position, total); }};
    for (int position = 0; position < link.gpus; ++position)
      problem.bounds.push_back(room.bound(position, total));
    if (problem.bounds[0] < problem.least_chunk) return std::nullopt;
    if (best_rate_ > 0)
      problem.beaten_seconds = to_double(total) / best_rate_ -
                               serial_seconds(timer_.estimate(team, 0, problem.least_chunk, total), link);
    return job_.split() == Split::free ? fastest_free_split(problem) : fastest_first_plus_even_split(problem);
  }

  StepTimer& timer_;
  const Job& job_;
  double best_rate_;
};

// A GPU holds what one with no more memory does. That does not go for a first GPU, which has more to carry.
int64_t chunk_known_to_fit(const Job& job, const Placement& fitting, int gpu, bool leads_others) {
  int64_t most = 0;
  for (size_t position = 0; position < fitting.gpus.size(); ++position) {
    const bool carries_as_much = position == 0 || !leads_others || is_distributed(job.workload, 2);
    if (carries_as_much && job.gpus[fitting.gpus[position]].free_bytes <= job.gpus[gpu].free_bytes)
      most = std::max(most, fitting.chunks[position]);
  }
  return most;
}

// The team with each GPU as full as it is known to go, and as the trainer allows.
Placement filled(const Job& job, const Placement& fitting, const std::vector<int>& gpus) {
  Placement team{.gpus = gpus, .inputs = fitting.inputs};
  for (const int gpu : gpus)
    team.chunks.push_back(chunk_known_to_fit(job, fitting, gpu, gpu == gpus[0] && gpus.size() > 1));
  if (job.split() == Split::even) team.chunks.assign(gpus.size(), std::ranges::min(team.chunks));
  return team;
}

// Each GPU takes what it can at its present rate, until the quickest of them is done with its chunk.
Placement cut_to_quickest(const Job& job, Placement placement, const std::map<int, double>& rates,
                          double seconds) {
  for (size_t position = 0; position < placement.gpus.size(); ++position)
    placement.chunks[position] =
        std::max<int64_t>(std::llround(rates.at(placement.gpus[position]) * seconds), job.least_chunk());
  return placement;
}

std::optional<Placement> fastest_split_in(TeamRoom (*room_of)(const Job&, TeamSearch&), Fitter& fitter,
                                          StepTimer& timer, Size input, int64_t total) {
  SpeedRecord record(timer);
  BatchSearch(fitter, input).visit_teams(total, total, [&](TeamSearch& team) {
    record.try_total({.gpus = team.gpus(), .inputs = {input}}, room_of(fitter.job, team), total);
  });
  return record.best;
}

}  // namespace

std::optional<Placement> faster_chunks(Fitter& fitter, StepTimer& timer, const Placement& placement,
                                       double wanted_rate) {
  TeamSearch team(fitter, placement.inputs[0]);
  team.choose(placement.gpus);
  SpeedRecord record(timer, wanted_rate);
  record.try_total(placement, tensors_room(fitter.job, team), placement.total());
  return record.best;
}

std::optional<Placement> best_split(Fitter& fitter, Size input, int64_t total, Preference prefers) {
  if (prefers == Preference::batch && !fitter.job.has_unlike_cards())
    return BatchSearch(fitter, input).split(total);
  StepTimer timer(fitter.job);
  // The fastest that has room for its tensors mostly fits, and then no slower one has to be replayed.
  std::optional<Placement> hoped = fastest_split_in(tensors_room, fitter, timer, input, total);
  if (!hoped || fitter.fits(*hoped)) return hoped;
  return fastest_split_in(replayed_room, fitter, timer, input, total);
}

std::optional<Placement> best_batch(Fitter& fitter, Size input, const BatchLimits& limits,
                                    Preference prefers) {
  if (prefers == Preference::batch) return BatchSearch(fitter, input).largest(limits);
  StepTimer timer(fitter.job);
  SpeedRecord record(timer);
  BatchSearch(fitter, input).visit_teams(1, limits.most, [&](TeamSearch& team) {
    const auto chunks = team.largest(limits, 0);
    if (!chunks) return;
    const Placement full = team.placed(*chunks);
    const TeamRoom room = replayed_room(fitter.job, team);
    record.offer(full);
    record.try_total(full, room, full.total());
    record.try_balanced_totals(full, room, limits);
  });
  return record.best;
}

// Tries the GPUs that are left as one model after another drops out, the slowest first, then the fastest
// alone, and at last another split over all of them. Of one model, more than two are always faster than two.
std::optional<Placement> faster_within(StepTimer& timer, const Placement& fitting, const BatchLimits& limits,
                                       double wanted_rate) {
  constexpr double kEvenEnough = 1.05;
  const Job& job = timer.job;
  const Link link = timer.link_of(fitting);
  std::map<int, double> rates;  // By GPU.
  std::set<double> seconds;
  for (int position = 0; position < link.gpus; ++position) {
    const int64_t chunk = fitting.chunks[position];
    const double own_seconds =
        parallel_seconds(timer.estimate(fitting, position, chunk, fitting.total()), link);
    seconds.insert(own_seconds);
    rates[fitting.gpus[position]] = to_double(chunk) / own_seconds;
  }
  const auto is_slower = [&](int a, int b) { return rates[a] < rates[b]; };

  SpeedRecord record(timer, wanted_rate);
  const auto try_team = [&](const std::vector<int>& gpus) {
    const Placement full = filled(job, fitting, gpus);
    if (std::ranges::min(full.chunks) == 0) return;
    const TeamRoom room = room_up_to(full.chunks);
    const int64_t total = std::min(full.total(), limits.most) / limits.multiple_of * limits.multiple_of;
    if (total > 0) record.try_total(full, room, total);
    if (job.on_gpus(gpus).has_unlike_cards()) record.try_balanced_totals(full, room, limits);
  };
  for (std::vector<int> gpus = fitting.gpus; gpus.size() > 1 && !record.best;) {
    const int fastest = std::ranges::max(gpus, is_slower);
    const std::string slowest_model = job.gpus[std::ranges::min(gpus, is_slower)].card.name;
    std::erase_if(gpus, [&](int gpu) { return job.gpus[gpu].card.name == slowest_model; });
    if (gpus.empty()) gpus = {fastest};
    try_team(gpus);
  }
  if (*seconds.rbegin() <= kEvenEnough * *seconds.begin()) return record.best;
  if (!record.best) {
    try_team(fitting.gpus);
  } else if (job.split() == Split::free && limits.multiple_of == 1) {
    record.offer(
        cut_to_quickest(job, fitting, rates, *seconds.begin()));  // One guess is cheaper than a search.
  }
  return record.best;
}

}  // namespace plan
