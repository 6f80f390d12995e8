#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace plan::shell {

struct Operand {
  int64_t value = 0;
  bool is_guess = false;  // It stands in for a number that is not known.
};

using NumberOf = std::function<std::optional<Operand>(const std::string& name)>;

// Decimal whole numbers, names, parentheses and + - * / %, as bash works them out. Nothing for anything else,
// nor where a divisor is zero or rests on a guess.
std::optional<int64_t> work_out(std::string_view expression, const NumberOf& number_of);

// Nothing for a spelling that bash takes otherwise than a person would, as it does 010.
std::optional<int64_t> decimal(std::string_view text);

}  // namespace plan::shell
