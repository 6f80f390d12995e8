#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace plan {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
Strings split(std::string_view text, char separator);  // Never empty; keeps empty pieces.
std::string replace_all(std::string text, std::string_view from, std::string_view to);
inline bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c);  // A letter, a digit or '_'.
// Whether `text` fits a shell pattern such as "*_size", in any letter case.
bool fits_pattern(const std::string& pattern, const std::string& text);
std::string capitalized(std::string text);
bool fits_any(const Strings& patterns, const std::string& text);
int line_at(std::string_view text, size_t offset);
// The one that lines added to `text` should have.
std::string line_end_of(std::string_view text);

template <class Range, class Item>
bool has_item(const Range& range, const Item& item) {
  return std::find(range.begin(), range.end(), item) != range.end();
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    text += strf("{}{}", first ? "" : separator, item);
    first = false;
  }
  return text;
}

template <class Map>
Strings keys_of(const Map& map) {
  Strings keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

// Of the UTF-8 character that `text` starts with; 0 if it is not one.
size_t character_bytes(std::string_view text);
// What a space becomes in text copied from a web page.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// Without control characters, so that a user's text cannot drive the terminal. Keeps line ends.
std::string printable(std::string_view text);
// For messages: in single quotes, on one line, and cut short when long.
std::string in_quotes(std::string_view text);
// One word to a POSIX shell, whatever it holds.
std::string shell_word(std::string_view text);

// The valid name that `name` is probably a slip for; empty when none is close.
std::string nearest_name(std::string_view name, const Strings& valid);
// "unknown KIND 'name'", followed by the nearest valid name or else by the valid ones.
std::string unknown_name(std::string_view kind, std::string_view name, const Strings& valid);

// The position of `text` in `names`, ignoring letter case and '_' for '-'. Throws InputError.
size_t choose(std::string_view kind, std::string_view text, const Strings& names);

// An enum whose enumerators are 0, 1, ... gets its spellings from an overload `const Strings&
// names_of(Enum)`.
template <class Enum>
Enum parse_enum(std::string_view kind, std::string_view text) {
  return static_cast<Enum>(choose(kind, text, names_of(Enum{})));
}

template <class Enum>
const std::string& name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

}  // namespace plan

#define PLAN_ENUM_NAMES(Enum, ...)                   \
  inline const ::plan::Strings& names_of(Enum) {     \
    static const ::plan::Strings names{__VA_ARGS__}; \
    return names;                                    \
  }
