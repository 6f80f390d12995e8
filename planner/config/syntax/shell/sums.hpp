#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace plan::shell {

using NumberOf = std::function<std::optional<int64_t>(const std::string& name)>;

// Decimal whole numbers, names, parentheses and + - * / %, as bash works them out. Nothing for anything else.
std::optional<int64_t> work_out(std::string_view expression, const NumberOf& number_of);

// Nothing for a spelling that bash takes otherwise than a person would, as it does 010.
std::optional<int64_t> decimal(std::string_view text);

}  // namespace plan::shell
