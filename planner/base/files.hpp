#pragma once

#include <string>
#include <string_view>

#include "base/encoding.hpp"
#include "base/limits.hpp"
#include "base/numbers.hpp"

namespace plan {

// Throw InputError. The path "-" is standard input.
std::string read_bytes(const std::string& path, Bytes limit = limits::kFileBytes);
Text read_text(const std::string& path, Bytes limit = limits::kFileBytes);

bool is_file(const std::string& path);
std::string file_identity(const std::string& path);  // Its path, size and time, on one line.
bool same_file(const std::string& a, const std::string& b);

// All or nothing: the old contents stay until the new ones are on disk. Writes through a symbolic link, keeps
// the permissions, and makes missing folders. Throws InputError for a protected path and MachineError for a
// failing disk.
void write_atomically(const std::string& path, std::string_view bytes);

// Copies the file to the first free name of PATH.bak, PATH.bak.1, ... and returns that name.
std::string keep_backup(const std::string& path);
void require_writable(const std::string& path);

std::string environment(const char* name);  // Empty when unset.

}  // namespace plan
