#pragma once

#include <string>
#include <string_view>

#include "base/encoding.hpp"
#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"

namespace plan {

// Throw InputError. The path "-" is standard input.
std::string read_bytes(const std::string& path, Bytes limit = limits::kFileBytes);
Text read_text(const std::string& path, Bytes limit = limits::kFileBytes);

bool is_file(const std::string& path);  // It exists and is no folder, so a pipe counts.
bool is_regular_file(const std::string& path);
std::string file_identity(const std::string& path);  // Its path, size and time, on one line.
bool same_file(const std::string& a, const std::string& b);

std::string environment(const char* name);  // Empty when unset.
Strings whole_environment();                // As NAME=VALUE.

}  // namespace plan
