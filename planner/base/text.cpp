#include "base/text.hpp"

#include <fnmatch.h>

#include <cctype>
#include <clocale>
#include <cwchar>
#include <numeric>

namespace plan {
namespace {

constexpr size_t kLongestQuote = 120;

// Edit distance in which swapping two neighbours counts once.
size_t typing_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before.swap(last);
    last.swap(row);
  }
  return last.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return text.substr(0, 0);
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

Strings split(std::string_view text, char separator) {
  Strings pieces;
  for (size_t start = 0;;) {
    const size_t end = text.find(separator, start);
    pieces.emplace_back(text.substr(start, end == std::string_view::npos ? end : end - start));
    if (end == std::string_view::npos) return pieces;
    start = end + 1;
  }
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (!has_text(text, from)) return text;
  std::string result;
  size_t start = 0;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, start)) {
    result.append(text, start, at - start).append(to);
    start = at + from.size();
  }
  return result.append(text, start);
}

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

bool fits_pattern(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

bool fits_any(const Strings& patterns, const std::string& text) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return fits_pattern(pattern, text); });
}

std::string line_end_of(std::string_view text) { return has_text(text, "\r\n") ? "\r\n" : "\n"; }

int line_at(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'));
}

size_t character_bytes(std::string_view text) {
  if (static_cast<unsigned char>(text.at(0)) < 0x80) return 1;
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(utf8);
  std::mbstate_t state{};
  const size_t bytes = std::mbrlen(text.data(), text.size(), &state);
  ::uselocale(before);
  return bytes <= text.size() ? bytes : 0;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t bytes = character_bytes(text);
    const char c = text[0];
    if (bytes == 0 || (std::iscntrl(static_cast<unsigned char>(c)) != 0 && c != '\n')) {
      result += c == '\t' ? ' ' : '?';
    } else {
      result += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  const std::string shown = replace_all(printable(text.substr(0, kLongestQuote)), "\n", " ");
  return "'" + replace_all(shown, kNoBreakSpace, "<no-break space>") +
         (text.size() > kLongestQuote ? "...'" : "'");
}

std::string shell_word(std::string_view text) {
  const auto safe = [](char c) {
    return is_name_character(c) || has_text("@%+=:,./-", std::string_view(&c, 1));
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), safe)) return std::string(text);
  return "'" + replace_all(std::string(text), "'", "'\\''") + "'";
}

std::string nearest_name(std::string_view name, const Strings& valid) {
  const std::string typed = lower(name.substr(0, kLongestQuote));
  const std::string* nearest = nullptr;
  size_t best = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& candidate : valid) {
    const std::string known = lower(candidate.substr(0, kLongestQuote));
    size_t distance = typing_distance(typed, known);
    if (typed.size() > 2 && known.size() > 2 && (known.starts_with(typed) || typed.starts_with(known))) {
      distance = std::min<size_t>(distance, 2);
    }
    if (distance < best) {
      best = distance;
      nearest = &candidate;
    }
  }
  return nearest != nullptr ? *nearest : "";
}

std::string unknown_name(std::string_view kind, std::string_view name, const Strings& valid) {
  std::string message = strf("unknown {} {}", kind, in_quotes(name));
  const std::string nearest = nearest_name(name, valid);
  if (!nearest.empty()) return strf("{}; did you mean {}?", message, in_quotes(nearest));
  constexpr size_t kMostListed = 20;
  if (valid.empty() || valid.size() > kMostListed) return message;
  return strf("{}; choose from {}", message, printable(join(valid, ", ")));
}

size_t choose(std::string_view kind, std::string_view text, const Strings& names) {
  const std::string word = replace_all(lower(trim(text)), "_", "-");
  const auto found = std::find(names.begin(), names.end(), word);
  if (found == names.end()) throw InputError(unknown_name(kind, text, names));
  return found - names.begin();
}

}  // namespace plan
