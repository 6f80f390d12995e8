// Prints the arithmetic of one step, for the test that holds it against PyTorch's counter.
// Usage: count_operations DESCRIPTION train|infer BATCH INPUT
#include <iostream>

#include "card/card_names.hpp"
#include "schedule/schedule.hpp"

int main(int count, char** words) {
  using namespace plan;
  if (count != 5) return 2;
  try {
    const Workload workload{instantiate(load_description(words[1])), newest_framework(),
                            parse_enum<Mode>("mode", words[2])};
    const int64_t batch = std::stoll(words[3]);
    const GpuShare share{.chunk = batch, .total = batch, .inputs = {parse_size(words[4], "input")}};
    double operations = 0;
    for (const Kernel& kernel : step_work(workload, find_card("a100-80gb").hardware(), share).kernels)
      operations += kernel.times * kernel.operations;
    std::cout << strf("{:.0f}\n", operations);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
