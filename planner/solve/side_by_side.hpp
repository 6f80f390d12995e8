#pragma once

#include <functional>

#include "solve/job.hpp"

namespace plan {

using Search = std::function<void()>;

// Runs searches that do not depend on one another, on several cores where that can help.
//
// Each search ends up running in this process, so it may keep its result wherever it likes. But forked copies
// of the process run some of them first, and hand back the verdicts that they reached, which leaves those
// with nothing to work out. So the results are the same on any number of cores, and a copy that fails only
// costs time. The first search is never given away: put there the one with most work besides verdicts.
void run_side_by_side(const Job& job, const std::vector<Search>& searches);

}  // namespace plan
