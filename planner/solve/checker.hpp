#pragma once

#include "solve/result.hpp"

// Judges a finished setting. It shares no code with the searches, and every plan passes it before it is
// shown.
namespace plan {

template <class T>
struct Stated {
  T value;
  Location where;
};

// A setting as a config or the command line states it, which need not be consistent.
struct Claims {
  std::optional<Stated<int64_t>> batch;
  std::optional<Stated<std::vector<int64_t>>> chunks;
  std::optional<Stated<std::vector<int64_t>>> gpu_numbers;
  std::optional<Stated<Size>> input;
  std::optional<Stated<Size>> output;
  std::optional<Stated<std::vector<double>>> scales;
};

// The faults that need no memory model. Where the job has no GPUs, their number is not checked.
Findings check_claims(const Job& job, const Claims& claims);

Size output_size_for(const SizeRule& rule, Size input);
Size nearest_legal_input(const Workload& workload, Size input);

// Fills in the result's setting, GPUs and verdict, and adds what is wrong. `where` is where the batch was
// set.
void check_memory(const Job& job, Schedules& schedules, const Placement& setting, const Location& where,
                  Result& result);

}  // namespace plan
