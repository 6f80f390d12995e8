#pragma once

#include "config/syntax/document.hpp"

// The config that a script names.
namespace plan {

// The command that a script is about: its only one that names a config or overrides one, leaving out those
// that only evaluate. -1 where there is not exactly one.
int job_command_of(const Document& script);

// Whether the entry's value is the path of the config that its command reads.
bool names_config(const Entry& entry);

// Where a path of the command leads: from the working folder, or from the script's own or one above it. Empty
// where there is no such file, or more than one.
std::string find_from(const Document& script, const ShellCommand& command, const std::string& path);

// The main config of a command that runs a Hydra application; empty where there is no sign of one.
std::string hydra_config_of(const Document& script, int command);

}  // namespace plan
