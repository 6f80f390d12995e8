#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plan {

using Bytes = int64_t;
inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

[[noreturn]] void throw_overflow();

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw_overflow();
  return sum;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw_overflow();
  return product;
}

inline double to_double(int64_t number) { return static_cast<double>(number); }

// For a >= 0 and b > 0.
inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
inline int64_t round_up(int64_t a, int64_t step) { return checked_mul(ceil_div(a, step), step); }
inline Bytes scaled_by(Bytes bytes, double factor) {
  return static_cast<Bytes>(static_cast<double>(bytes) * factor);
}

struct Size {
  int64_t height = 0;
  int64_t width = 0;
  int64_t depth = 0;  // Above 0 for a volume.

  bool is_volume() const { return depth > 0; }
  std::vector<int64_t> sides() const {  // In the order they are written.
    return is_volume() ? std::vector{depth, height, width} : std::vector{height, width};
  }
  auto operator<=>(const Size&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

std::optional<int64_t> to_integer(std::string_view text);
std::optional<double> to_number(std::string_view text);  // Finite numbers only.
std::optional<bool> to_boolean(std::string_view text);   // true/false, on/off, yes/no, in any letter case.

// These throw InputError, naming `what`.
int64_t parse_count(std::string_view text, std::string_view what, int64_t most);  // From 1 to `most`.
Bytes parse_bytes(std::string_view text, std::string_view what);                  // "500MiB", "1.5 GB"
Size parse_size(std::string_view text, std::string_view what);  // "512x1024", "64x96x96", or one side

std::string format_bytes(Bytes bytes);
std::string format_size(Size size);
std::string format_number(double number);  // Short, and without ".0".
std::string format_count(int64_t count);   // 1,234,567

}  // namespace plan
