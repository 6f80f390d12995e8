#pragma once

#include "engines/wire.hpp"
#include "model/work.hpp"

namespace plan {

// The kernels of one batch on the first card, from the list of python/gpuplan/hook/operators.py.
std::vector<Kernel> kernels_seen(const Json& listing);

}  // namespace plan
