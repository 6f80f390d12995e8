#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"

namespace plan {

// A run as a config or the command line states it, which need not be consistent.
struct Claims {
  std::optional<Stated<int64_t>> batch;
  std::optional<Stated<std::vector<int64_t>>> chunks;
  std::optional<Stated<std::vector<int64_t>>> gpu_numbers;
  std::optional<Stated<Size>> input;  // The trainer's usual one where none is stated.
  std::optional<Stated<Size>> output;
  std::optional<Stated<std::vector<double>>> scales;
};

// On the total of a batch that is searched for.
struct BatchLimits {
  int64_t most = limits::kBatch;
  int64_t multiple_of = 1;
};

// What a search makes the most of.
enum class Preference { batch, speed };
PLAN_ENUM_NAMES(Preference, "batch", "speed")

struct LargestBatch {
  std::optional<Stated<Size>> input;
  BatchLimits limits;
  std::optional<int64_t> usual_batch;  // The config's or the trainer's, which advice aims for.
  Preference prefers = Preference::batch;
};

// How to divide this total among the GPUs. Unlike cards always get the fastest split. Cards of one model all
// take part, unless speed is preferred.
struct SplitBatch {
  Stated<int64_t> batch;
  std::optional<Stated<Size>> input;
  Preference prefers = Preference::batch;
};

struct LargestInput {
  std::optional<Stated<int64_t>> batch;                // The least legal one where none is stated.
  std::optional<Stated<std::vector<int64_t>>> chunks;  // Searched for where none are stated.
  Size proportions;
  Preference prefers = Preference::batch;  // As for a SplitBatch.
};

// Which of these scales fit when run in turn, and the largest that would.
struct TestScales {
  Size image;
  Stated<std::vector<double>> candidates;
  int64_t batch = 1;
};

// The memory of a run that is given whole, so that nothing is searched for.
struct Estimate {
  Claims claims;
  std::optional<Size> image;  // Set when the claimed scales are to be run, rather than the claimed input.
};

// The same, asked as a verdict on a config.
struct Check {
  Estimate run;
};

using Goal = std::variant<LargestBatch, SplitBatch, LargestInput, TestScales, Estimate, Check>;

// The goal's own Estimate or that of its Check; null for a search.
const Estimate* stated_run(const Goal& goal);
Preference preference_of(const Goal& goal);
// What the goal takes as given.
Claims claims_of(const Goal& goal);

enum class AdviceWanted { never, when_short, always };

// The largest batch at each of a series of input sizes.
struct FrontierWanted {
  BatchLimits limits;
  // Otherwise it starts at half the input's side. The smaller sizes have large batches, which take most of
  // the time to search.
  bool from_a_quarter = false;
};

// What an answer should hold beyond its goal. Most take further searches.
struct Extras {
  bool side_answers = false;  // The cost for each image, the largest input, the batch without fall-back.
  bool always_largest_input = false;  // Otherwise only beside the least batch, where it is the way to go on.
  bool pinned_framework = false;      // What the version that the trainer pins would allow.
  std::optional<FrontierWanted> frontier;
  AdviceWanted advice = AdviceWanted::never;
  bool engines = false;
  // Is told of each further search that may take a while, as it starts.
  std::function<void(const std::string&)> announce = [](const std::string&) {};
};

}  // namespace plan
