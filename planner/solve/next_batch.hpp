#pragma once

#include "answer/answer.hpp"
#include "solve/job.hpp"
#include "solve/schedules.hpp"

namespace plan {

// What stops the next batch that the trainer could take, on the GPUs of the largest that fits.
NextBatch next_batch_of(const Job& job, Schedules& schedules, const Evidence& largest,
                        const BatchLimits& limits);

}  // namespace plan
