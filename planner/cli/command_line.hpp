#pragma once

#include "workflow/question.hpp"

namespace plan {

// How the outcome is to be printed.
struct Printing {
  bool json = false;
  bool all_layers = false;
};

struct CommandLine {
  Question question;
  Printing printing;
};

// Gives the help or the version instead, where that was asked for. Throws InputError.
std::variant<CommandLine, std::string> parse_command_line(Strings arguments);

}  // namespace plan
