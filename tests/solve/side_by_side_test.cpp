#include "solve/side_by_side.hpp"

#include <unistd.h>

#include "solve/remembered.hpp"
#include "support/support.hpp"

namespace plan::test {

TEST_CASE("every search ends in this process with its own result, even if the helpers die") {
  const bool helpers_die = GENERATE(false, true);
  const pid_t own = ::getpid();
  Cache memory("", false);
  const Job job{.workload = workload_from("network: [return x]"), .earlier_searches = &memory};
  std::vector<int64_t> squares(20);
  std::vector<Search> searches;
  searches.reserve(squares.size());
  for (int64_t n = 0; n < std::ssize(squares); ++n) {
    searches.emplace_back([&, n] {
      if (helpers_die && ::getpid() != own) ::_exit(1);
      const auto work_out = [n] {
        ::usleep(1000);  // So that the helpers get their turn.
        return Remembered::Numbers{n * n};
      };
      squares[n] = Remembered(job).about({.chunk = n}, "square", work_out).at(0);
    });
  }
  run_side_by_side(job, searches);
  for (int64_t n = 0; n < std::ssize(squares); ++n) CHECK(squares[n] == n * n);
}

}  // namespace plan::test
