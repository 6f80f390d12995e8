#pragma once

#include "base/text.hpp"

namespace plan {

Strings own_addresses();  // Of this machine's interfaces.
Strings taken_ports();    // Those that something listens on, for TCP or UDP.

}  // namespace plan
