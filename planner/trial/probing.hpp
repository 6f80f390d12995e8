#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/numbers.hpp"

// Which value to launch next, in a search where every launch is dear.
namespace plan {

// The values that may be tried: `least`, and each `step` above it up to `most`.
struct Ladder {
  int64_t least = 1;
  int64_t step = 1;
  int64_t most = 1;
  int power = 1;  // The work of a step is the value to this power: 1 for a batch, 2 or 3 for a side.

  int64_t at_most(double value) const;  // Never below `least`.
  int64_t at_least(double value) const;
  // 3% more, or one step more. A search has ended when this does not fit.
  int64_t beyond(int64_t value) const;
  int64_t short_of(int64_t value) const;  // The same downwards.
};

struct Probe {
  int64_t value = 0;
  bool fits = false;
};

// What a replay expects of a value that has not been launched.
enum class Outlook {
  fits,
  lost_in_gaps,  // Its tensors fit, but not as the allocator places them.
  too_large,
};
using Forecast = std::function<Outlook(int64_t)>;

// The largest value that a forecast expects to fit.
int64_t expected_value(const Ladder& ladder, const Forecast& forecast);

// Nothing once the search has ended. `forecast` is asked only when some probe fits.
std::optional<int64_t> next_value(const Ladder& ladder, const std::vector<Probe>& probes,
                                  const Forecast& forecast);

}  // namespace plan
