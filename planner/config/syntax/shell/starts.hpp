#pragma once

#include "config/syntax/shell/trace.hpp"

// Which program a command starts, and with what.
namespace plan::shell {

bool names_script(const Fields& fields);

// The words of a command that is read again. Nothing if it is more than words.
std::optional<Fields> plain_command(const Fields& text);

// Looks through `bash -c`, and leaves out the system's utilities. `source` is the script's text.
void record_start(const std::string& source, const Node& node, Fields fields, const World& world,
                  bool is_for_output, Trace& trace);

}  // namespace plan::shell
