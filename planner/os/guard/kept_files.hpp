#pragma once

#include "os/view/rules.hpp"

namespace plan {

// Throws away the job's changes, and lays out a fresh overlay with only its downloads and the bytecode of
// installed packages. No trainer resumes from those, and each launch would be slow without them.
//
// A loose download is one outside a library's cache. It is known by having exactly the size of something
// that the job fetched. Gives whether any was kept. Throws std::system_error.
bool renew_overlay(const view::Rules& rules, bool keeps_loose_downloads);

}  // namespace plan
