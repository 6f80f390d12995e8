#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/error.hpp"

// What goes into running one layer on a device, and what may come out of it.
namespace plan {

using Address = uint64_t;

struct LayerBuffers {
  std::array<Address, 3> operands{};  // In the order of CudnnOperation::operand_bytes.
  Address workspace = 0;
  Address reserve = 0;
};

// cuDNN crashed, hung or left the device in error while it worked on one layer.
class DeviceFault : public MachineError {
 public:
  DeviceFault(const std::string& what_happened, std::string operation_key, std::string layer_name = "")
      : MachineError(what_happened), operation(std::move(operation_key)), layer(std::move(layer_name)) {}
  std::string operation;
  std::string layer;  // Filled in by whoever knows it.
};

}  // namespace plan
