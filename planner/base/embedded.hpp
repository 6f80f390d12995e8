#pragma once

#include <map>
#include <string_view>

namespace plan {

// Files built into the binary, by their path in the repository. cmake/embed.cmake writes the definition.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace plan
