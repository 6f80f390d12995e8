#pragma once

#include "config/syntax/shell/expander.hpp"

// The commands that the shell carries out itself.
namespace plan::shell {

// Their NAME=VALUE words are expanded as assignments are.
bool declares(const std::string& command);

// `assignment` is NAME=VALUE or NAME+=VALUE.
void assign(const Field& assignment, World& world);

// Keeps the variable's value for when the innermost function returns.
void make_local(const std::string& name, World& world);
void end_locals(World& world);

// Of the words between [ and ], or [[ and ]]. Nothing where that cannot be told.
std::optional<bool> outcome_of_test(const Fields& operands);

// False where the command is no builtin that bears on variables, the folder or the status.
bool run_builtin(const Fields& fields, Expander& expander, World& world);

}  // namespace plan::shell
