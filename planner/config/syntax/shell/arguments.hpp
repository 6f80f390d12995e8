#pragma once

#include "config/syntax/shell/trace.hpp"

// The words of one command, as the programs that it starts would take them.
namespace plan::shell {

struct Argument {
  std::string key;
  Entry::Role role = Entry::Role::flag;
  std::string given_to;
  size_t offset = 0;  // Of the key.
  Value value;
  bool is_switch = false;  // `value` is then the flag itself.
  bool is_spread = false;  // It is several numbers, with spaces between them.
};

struct CommandLine {
  ShellCommand command;             // Without its place.
  std::vector<Argument> arguments;  // Of a key that is given twice, the last.
};

CommandLine read_command_line(const Fields& fields);

// The options of the #SBATCH lines before the script's first command.
CommandLine read_sbatch_lines(const std::string& source);

// The variables through which Slurm tells a job what those lines asked for.
Variables slurm_variables(const CommandLine& sbatch);

}  // namespace plan::shell
