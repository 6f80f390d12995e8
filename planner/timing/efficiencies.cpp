#include "timing/efficiencies.hpp"

#include <map>

#include "card/catalogue.hpp"

namespace plan {

std::vector<std::pair<std::string, double*>> Efficiencies::by_name() {
  std::vector<std::pair<std::string, double*>> all = {{"bandwidth_share", &bandwidth_share},
                                                      {"base_clock_weight", &base_clock_weight},
                                                      {"launch_cycles", &launch_cycles},
                                                      {"host_seconds", &host_seconds},
                                                      {"host_seconds_in_library", &host_seconds_in_library},
                                                      {"plain_tile_width", &plain_tile_width},
                                                      {"tensor_tile_width", &tensor_tile_width},
                                                      {"filling_results", &filling_results},
                                                      {"turning_sweeps", &turning_sweeps}};
  for (size_t family = 0; family < fed_operations_per_cycle.size(); ++family)
    all.emplace_back("fed_operations_per_cycle." + names_of(TensorFamily{})[family],
                     &fed_operations_per_cycle[family]);
  for (size_t kind = 0; kind < kKernelKinds; ++kind) {
    const std::string& name = names_of(Kernel::Kind{})[kind];
    if (kind >= kArithmeticKinds) {
      all.emplace_back("cycles_per_element." + name, &cycles_per_element[kind]);
      continue;
    }
    all.emplace_back("plain_share." + name, &plain_share[kind]);
    if (kind < kTensorKinds) all.emplace_back("tensor_share." + name, &tensor_share[kind]);
  }
  return all;
}

const Efficiencies& fitted_efficiencies() {
  static const Efficiencies fitted = [] {
    std::map<std::string, double> values;
    for (const Strings& row : rows_of("data/efficiencies.csv"))
      values[row.at(0)] = to_number(row.at(1)).value();
    Efficiencies all;
    for (const auto& [name, value] : all.by_name()) *value = values.at(name);
    return all;
  }();
  return fitted;
}

}  // namespace plan
