#pragma once

#include "config/syntax/shell/value.hpp"

// All that a script may do, found by following every way through it. Nothing is executed.
namespace plan::shell {

// One start of a program.
struct Start {
  const Node* node = nullptr;
  Fields fields;
  Variables environment;
  std::string folder;
  bool is_for_output = false;  // It stands in $(...).
};

struct Trace {
  std::vector<Start> starts;
  std::vector<Span> unread_commands;       // As `eval` of text that cannot be followed, which names a script.
  std::set<Span> code_runners;             // As `eval` of any text that cannot be followed.
  std::map<Span, std::set<Span>> readers;  // The expansions that take their text from each place.
  std::map<std::string, std::vector<Variable>> values_read;  // By name.
  Worlds ends;
};

// `given` are the variables that the script starts with. Throws InputError past the limit on work.
Trace follow(const Document& document, const Node& script, Variables given);

}  // namespace plan::shell
