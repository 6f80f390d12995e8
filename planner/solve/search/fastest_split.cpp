#include "solve/search/fastest_split.hpp"

#include <set>

#include "answer/placement.hpp"

namespace plan {
namespace {

using Chunks = std::vector<int64_t>;

int gpus_in(const SplitProblem& problem) { return static_cast<int>(problem.bounds.size()); }

double slowest_seconds(const SplitProblem& problem, const Chunks& chunks) {
  double slowest = 0;
  for (int gpu = 0; gpu < gpus_in(problem); ++gpu)
    slowest = std::max(slowest, problem.seconds(gpu, chunks[gpu]));
  return slowest;
}

// Lowers the bound of each GPU whose chunk does not fit. True if there was none.
bool fits_or_learn(SplitProblem& problem, const Chunks& chunks) {
  bool all_fit = true;
  for (int gpu = 0; gpu < gpus_in(problem); ++gpu) {
    if (problem.fits(gpu, chunks[gpu])) continue;
    all_fit = false;
    problem.bounds[gpu] = std::min(problem.bounds[gpu], problem.largest_chunk(gpu));
  }
  return all_fit;
}

// The GPU that would be done soonest with so many more images. Of equals it is the last, since the first has
// most else to do.
std::optional<int> best_taker(const SplitProblem& problem, const Chunks& chunks, int64_t images) {
  std::optional<int> best;
  for (int gpu = 0; gpu < gpus_in(problem); ++gpu) {
    if (chunks[gpu] + images > problem.bounds[gpu]) continue;
    if (!best || problem.seconds(gpu, chunks[gpu] + images) <= problem.seconds(*best, chunks[*best] + images))
      best = gpu;
  }
  return best;
}

bool hand_on_from_slowest(const SplitProblem& problem, Chunks& chunks, int64_t images) {
  std::optional<int> giver;
  for (int gpu = 0; gpu < gpus_in(problem); ++gpu) {
    if (chunks[gpu] - images < problem.least_chunk) continue;
    if (!giver || problem.seconds(gpu, chunks[gpu]) > problem.seconds(*giver, chunks[*giver])) giver = gpu;
  }
  const std::optional<int> taker = giver ? best_taker(problem, chunks, images) : std::nullopt;
  if (!giver || !taker || taker == giver ||
      problem.seconds(*taker, chunks[*taker] + images) >= problem.seconds(*giver, chunks[*giver]))
    return false;
  chunks[*giver] -= images;
  chunks[*taker] += images;
  return true;
}

// The fastest split if every chunk within the bounds were to fit. Images are handed on in ever smaller lots.
std::optional<Chunks> ideal_split(const SplitProblem& problem) {
  Chunks chunks(gpus_in(problem), problem.least_chunk);
  int64_t left = problem.total - problem.least_chunk * gpus_in(problem);
  if (left < 0 || std::ranges::min(problem.bounds) < problem.least_chunk) return std::nullopt;
  for (int64_t before = 0; left > 0 && left != before;) {
    const int64_t part = ceil_div(before = left, gpus_in(problem));
    for (int gpu = 0; gpu < gpus_in(problem); ++gpu) {
      const int64_t more = std::min({part, left, problem.bounds[gpu] - chunks[gpu]});
      chunks[gpu] += more;
      left -= more;
    }
  }
  if (left > 0) return std::nullopt;
  for (int64_t lot = std::max<int64_t>(problem.total / gpus_in(problem) / 2, 1); lot > 0;) {
    if (!hand_on_from_slowest(problem, chunks, lot)) lot /= 2;
  }
  return chunks;
}

// Takes `excess` images away from the GPUs from `gpu` on, so that each is left with a chunk that fits.
bool shed(const SplitProblem& problem, Chunks& chunks, int gpu, int64_t excess,
          std::set<std::pair<int, int64_t>>& tried) {
  if (gpu == gpus_in(problem)) return excess == 0;
  if (!tried.emplace(gpu, excess).second) return false;
  const int64_t whole = chunks[gpu];
  for (int64_t taken = gpu + 1 == gpus_in(problem) ? excess : 0; taken <= excess; ++taken) {
    chunks[gpu] = whole - taken;
    if (chunks[gpu] < problem.least_chunk) break;
    if (problem.fits(gpu, chunks[gpu]) && shed(problem, chunks, gpu + 1, excess - taken, tried)) return true;
  }
  chunks[gpu] = whole;
  return false;
}

// Allows one more image at a time, where it costs least, until the total can be made of chunks that fit.
std::optional<Chunks> split_around_holes(const SplitProblem& problem, Chunks allowed) {
  for (int64_t excess = 1;; ++excess) {
    const std::optional<int> taker = best_taker(problem, allowed, 1);
    if (!taker || problem.seconds(*taker, ++allowed[*taker]) >= problem.beaten_seconds) return std::nullopt;
    if (std::set<std::pair<int, int64_t>> tried; shed(problem, allowed, 0, excess, tried)) return allowed;
  }
}

Chunks first_plus_even(const SplitProblem& problem, int64_t first) {
  Chunks chunks = levelled(problem.total - first, gpus_in(problem) - 1);
  chunks.insert(chunks.begin(), first);
  return chunks;
}

// The first GPU's chunks that the bounds allow, from `first` to `second`.
std::pair<int64_t, int64_t> first_chunks(const SplitProblem& problem) {
  const int64_t others = gpus_in(problem) - 1;
  const auto lowest = std::min_element(problem.bounds.begin() + 1, problem.bounds.end());
  const int64_t most_for_others = *lowest * others + (lowest - problem.bounds.begin() - 1);
  return {std::max(problem.least_chunk, problem.total - most_for_others),
          std::min(problem.bounds[0], problem.total - others * problem.least_chunk)};
}

}  // namespace

std::optional<Chunks> fastest_free_split(SplitProblem problem) {
  for (;;) {
    std::optional<Chunks> ideal = ideal_split(problem);
    if (!ideal || slowest_seconds(problem, *ideal) >= problem.beaten_seconds) return std::nullopt;
    const Chunks bounds_before = problem.bounds;
    if (fits_or_learn(problem, *ideal)) return ideal;
    if (problem.bounds == bounds_before) return split_around_holes(problem, *ideal);
  }
}

// The first GPU's time rises with its chunk and the others' falls, so this goes outward from where they
// cross.
std::optional<Chunks> fastest_first_plus_even_split(SplitProblem problem) {
  const auto seconds_at = [&](int64_t first) {
    return slowest_seconds(problem, first_plus_even(problem, first));
  };
  auto [least, most] = first_chunks(problem);
  int64_t above = most + 1;
  for (int64_t low = least; low < above;) {
    const int64_t middle = (low + above) / 2;
    if (problem.seconds(0, middle) >= seconds_at(middle)) {
      above = middle;
    } else {
      low = middle + 1;
    }
  }
  for (int64_t below = above - 1;;) {
    std::tie(least, most) = first_chunks(problem);
    below = std::min(below, most);
    above = std::max(above, least);
    if (below < least && above > most) return std::nullopt;
    const bool goes_down = above > most || (below >= least && seconds_at(below) <= seconds_at(above));
    const Chunks chunks = first_plus_even(problem, goes_down ? below-- : above++);
    if (slowest_seconds(problem, chunks) >= problem.beaten_seconds) return std::nullopt;
    if (fits_or_learn(problem, chunks)) return chunks;
  }
}

}  // namespace plan
