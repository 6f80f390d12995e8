#pragma once

#include <string>
#include <string_view>

namespace plan {

// Text as UTF-8, and the byte-order mark that it came with, so that it can be saved the way it was.
struct Text {
  std::string content;
  std::string mark;
};

// Bytes without a UTF-16 mark pass through as they are, so that a comment in Latin-1 survives an edit.
// Throws InputError.
Text decode_text(std::string_view bytes, const std::string& file);
std::string encode_text(const Text& text);

}  // namespace plan
