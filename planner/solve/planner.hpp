#pragma once

#include "solve/checker.hpp"
#include "solve/proving.hpp"

namespace plan {

struct Request {
  Result::Question question = Result::Question::largest_batch;
  Claims claims;                       // What is given. Searches replace the part they solve for.
  std::optional<Size> image;           // Set when claims.scales are to be run, rather than claims.input.
  std::optional<int64_t> usual_batch;  // The config's or the trainer's, which advice aims for.
  bool frontier = false;
  bool extras = true;  // The largest input, the cost per image and the batch without fall-back.
  enum class Advice { never, when_short, always } advice = Advice::when_short;
  Prover* prover = nullptr;  // Set when there are visible GPUs to measure on.
  bool rehearse = false;
};

// Searches if the question calls for it, tries the answer on the device, and has the checker judge it.
// What is learnt about the GPUs is written back to `job`. Throws DeviceFault.
Result answer(Job& job, const Request& request);

// Whether a config's test scales fit on the job's first GPU. Gives the findings.
Findings check_test_scales(const Job& training_job, const Stated<std::vector<double>>& scales,
                           std::optional<Size> image);

}  // namespace plan
