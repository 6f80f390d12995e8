#include "base/terminal_codes.hpp"

#include <array>
#include <cctype>

namespace plan {
namespace {

// The escape character, and what copying a log into a file or a web page makes of it. The last is nothing.
constexpr auto kEscapes = std::to_array<std::string_view>(
    {"\x1b", "^[", "\\x1b", "\\033", "\\u001b", "\\e", "\xE2\x90\x9B", "\xEF\xBF\xBD", ""});

}  // namespace

size_t terminal_code_bytes(std::string_view text) {
  for (const std::string_view escape : kEscapes) {
    if (!text.starts_with(escape) || !text.substr(escape.size()).starts_with('[')) continue;
    const size_t end = text.find_first_not_of("0123456789;?", escape.size() + 1);
    if (end == std::string_view::npos) return 0;
    const bool is_colour = text[end] == 'm' && end > 1;
    return is_colour || (escape == kEscapes[0] && std::isalpha(static_cast<unsigned char>(text[end])) != 0)
               ? end + 1
               : 0;
  }
  return 0;
}

}  // namespace plan
