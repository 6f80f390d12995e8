#pragma once

#include "model/work.hpp"

namespace plan {

// Architectures whose tensor cores are fed alike.
enum class TensorFamily { volta, ampere, hopper };
PLAN_ENUM_NAMES(TensorFamily, "volta", "ampere", "hopper")

// What kernels reach of a card's data sheet. data/efficiencies.csv has the values and says what each means.
struct Efficiencies {
  // The first of Kernel::Kind.
  static constexpr size_t kTensorKinds = 5;
  static constexpr size_t kArithmeticKinds = 7;

  double bandwidth_share = 1;
  double base_clock_weight = 1;
  double launch_cycles = 1;
  double host_seconds = 1;
  double host_seconds_in_library = 1;
  double plain_tile_width = 1;
  double tensor_tile_width = 1;
  double filling_results = 1;
  double turning_sweeps = 1;
  std::array<double, 3> fed_operations_per_cycle{};  // By TensorFamily.
  // By Kernel::Kind.
  std::array<double, kArithmeticKinds> plain_share{};
  std::array<double, kTensorKinds> tensor_share{};
  std::array<double, kKernelKinds> cycles_per_element{};

  // Each constant with its name in the file.
  std::vector<std::pair<std::string, double*>> by_name();
};

const Efficiencies& fitted_efficiencies();

}  // namespace plan
