#pragma once

#include "schedule/parameters.hpp"

namespace plan {

// What sharing a run with other GPUs adds to one GPU's steps. This base class is a GPU on its own.
class Replicas {
 public:
  virtual ~Replicas() = default;
  virtual void before_forward() {}
  virtual void after_backward() {}
  virtual void after_pass() {}
  virtual bool runs_optimizer() const { return true; }
};

bool is_distributed(const Workload& workload, int gpus);

// Call once the weights are on the device.
std::unique_ptr<Replicas> make_replicas(Tape& tape, Parameters& parameters, const Workload& workload,
                                        const GpuShare& share);

}  // namespace plan
