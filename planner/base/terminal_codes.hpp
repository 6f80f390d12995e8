#pragma once

#include <string_view>

namespace plan {

// Of the terminal code that `text` starts with, or 0. Without its own escape character only a colour counts.
size_t terminal_code_bytes(std::string_view text);

}  // namespace plan
