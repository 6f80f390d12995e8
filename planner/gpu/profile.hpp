#pragma once

#include "gpu/workspaces.hpp"

namespace plan {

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
