#include "base/numbers.hpp"

#include <charconv>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace plan {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

void throw_overflow() {
  throw SizeError("a size is past the limit of 64-bit arithmetic; use smaller dimensions");
}

std::optional<int64_t> to_integer(std::string_view text) { return parse_whole<int64_t>(text); }

std::optional<double> to_number(std::string_view text) {
  const auto number = parse_whole<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<bool> to_boolean(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word == "true" || word == "on" || word == "yes") return true;
  if (word == "false" || word == "off" || word == "no") return false;
  return std::nullopt;
}

int64_t parse_count(std::string_view text, std::string_view what, int64_t most) {
  const auto count = to_integer(text);
  if (!count || *count < 1 || *count > most) {
    throw InputError(strf("{} must be a whole number from 1 to the limit of {}, not {}", what,
                          format_count(most), in_quotes(text)));
  }
  return *count;
}

Bytes parse_bytes(std::string_view text, std::string_view what) {
  static const std::map<std::string, double> units = {
      {"b", 1},      {"kb", 1e3},   {"mb", 1e6},     {"gb", 1e9},     {"tb", 1e12},    {"k", 0x1p10},
      {"m", 0x1p20}, {"g", 0x1p30}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const std::string word = lower(trim(text));
  const size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
  const auto number = to_number(word.substr(0, digits));
  const std::string unit(trim(std::string_view(word).substr(digits)));
  // A bare 500 or 20 is far more likely a forgotten unit than a count of bytes.
  const bool bare_bytes = number && unit.empty() && (*number == 0 || *number >= 0x1p20);
  if (!number || (!bare_bytes && !units.contains(unit))) {
    throw InputError(
        strf("{} must be a size with a unit, such as 500MiB or 20GiB, not {}", what, in_quotes(text)));
  }
  const double bytes = *number * (bare_bytes ? 1 : units.at(unit));
  if (bytes > static_cast<double>(limits::kTensorBytes)) {
    throw InputError(strf("{} is past the limit of {}", what, format_bytes(limits::kTensorBytes)));
  }
  return static_cast<Bytes>(bytes);
}

Size parse_size(std::string_view text, std::string_view what) {
  const auto sides = split(replace_all(lower(text), "×", "x"), 'x');
  const auto is_whole = [](const std::string& side) { return to_integer(side).has_value(); };
  if (sides.size() > 3 || !std::all_of(sides.begin(), sides.end(), is_whole)) {
    throw InputError(strf("{} must be HEIGHTxWIDTH, such as 512x1024, or DEPTHxHEIGHTxWIDTH, not {}", what,
                          in_quotes(text)));
  }
  const auto side = [&](size_t at) {
    return parse_count(sides[at], strf("each side of {}", what), limits::kSide);
  };
  if (sides.size() == 3) return {.height = side(1), .width = side(2), .depth = side(0)};
  return {.height = side(0), .width = side(sides.size() - 1)};
}

std::string format_bytes(Bytes bytes) {
  const auto amount = static_cast<double>(bytes);
  const double magnitude = std::abs(amount);
  if (magnitude >= 0x1p40) return strf("{:.1f} TiB", amount / 0x1p40);
  if (magnitude >= 0x1p30) return strf("{:.2f} GiB", amount / 0x1p30);
  if (magnitude >= 10 * 0x1p20) return strf("{:.0f} MiB", amount / 0x1p20);
  if (magnitude >= 0x1p20) return strf("{:.1f} MiB", amount / 0x1p20);
  if (magnitude >= 0x1p10) return strf("{:.0f} KiB", amount / 0x1p10);
  return strf("{} B", bytes);
}

std::string format_size(Size size) { return join(size.sides(), "x"); }

std::string format_number(double number) { return strf("{:.12g}", number); }

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace plan
