#include "device/host.hpp"

#include "base/text.hpp"
#include "os/files.hpp"

namespace plan {

// A container under WSL does not inherit the variable, but it needs the device to reach a GPU.
bool runs_under_wsl() { return !environment("WSL_DISTRO_NAME").empty() || is_file("/dev/dxg"); }

std::string visible_entry(int ordinal) {
  const Strings entries = split(environment("CUDA_VISIBLE_DEVICES"), ',');
  const std::string_view entry = ordinal < std::ssize(entries) ? trim(entries[ordinal]) : "";
  return entry.empty() ? std::to_string(ordinal) : std::string(entry);
}

}  // namespace plan
