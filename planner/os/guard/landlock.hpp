#pragma once

#include "base/text.hpp"

namespace plan {

bool has_landlock();

// From now on this process and its descendants can make, write and remove files only in these folders.
// Devices stay usable. Throws MachineError.
void write_only_in(const Strings& folders);

}  // namespace plan
