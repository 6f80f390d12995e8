#pragma once

#include "engines/engines.hpp"

namespace plan {

// What was learnt from a real GPU.
struct Recording {
  int driver_version = 0;
  int cudnn_version = 0;
  std::string device_description;
  Bytes overhead_bytes = 0;
  EngineTable layers;
};

// One GPU as `plan measure` found it.
struct ProfiledGpu {
  Card card;
  Bytes free_bytes = 0;
  Recording recording;
};

std::string write_profile(const std::vector<ProfiledGpu>& gpus);
std::vector<ProfiledGpu> read_profile(const std::string& text,
                                      const std::string& file);  // Throws InputError.

}  // namespace plan
