#pragma once

#include "config/syntax/shell/value.hpp"

// Whether bash may refuse an expansion, after which it skips the rest of the line, with any compound command
// that starts on it. What is unknown in a sum is taken to be a whole number, zero or more.
namespace plan::shell {

bool may_refuse_sum(const Value& expression, const World& world);

// Of NAME[INDEX]=VALUE.
bool may_refuse_index(const Value& index, const World& world);

// Of ${...}. `inner` is the value of the part's own: its index and then its operand.
bool may_refuse_braces(const Part& part, const Value& inner, const World& world);

}  // namespace plan::shell
