#pragma once

#include "model/value.hpp"

// The operators and functions of a description that work on plain values. All throw InputError.
namespace plan {

// Two whole numbers give a whole number, so "/" rounds down.
Value apply_binary(std::string_view op, const Value& a, const Value& b);

using Function = Value (*)(const std::vector<Value>&);
const std::map<std::string, Function, std::less<>>& plain_functions();

}  // namespace plan
