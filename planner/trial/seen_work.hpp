#pragma once

#include "engines/wire.hpp"
#include "model/work.hpp"

namespace plan {

// The kernels of one batch on the first card, from the list of python/gpuplan/hook/operators.py. There are
// none if the list has a form that is not known, since time never costs a trial its verdict.
std::vector<Kernel> kernels_seen(const Json& listing);

}  // namespace plan
