#include "config/syntax/shell/sums.hpp"

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"

namespace plan::shell {
namespace {

class Sum {
 public:
  Sum(std::string_view text, const NumberOf& number_of) : rest_(text), number_of_(number_of) {}

  std::optional<int64_t> whole() {
    const int64_t value = terms(0);
    return is_known_ && trim(rest_).empty() ? std::optional(value) : std::nullopt;
  }

 private:
  static constexpr int64_t kLargest = int64_t{1} << 31;  // So that no product overflows.

  char accept(std::string_view signs) {
    rest_ = trim(rest_);
    if (rest_.empty() || !has_text(signs, rest_.substr(0, 1))) return '\0';
    const char sign = rest_[0];
    rest_.remove_prefix(1);
    return sign;
  }

  int64_t checked(std::optional<int64_t> value) {
    is_known_ = is_known_ && value && -kLargest < *value && *value < kLargest;
    return is_known_ ? value.value_or(0) : 0;
  }

  int64_t terms(int depth) {
    int64_t value = factors(depth);
    while (const char sign = accept("+-")) value = checked(value + (sign == '+' ? 1 : -1) * factors(depth));
    return value;
  }

  int64_t factors(int depth) {
    int64_t value = operand(depth);
    while (const char sign = accept("*/%")) {
      const int earlier_guesses = guesses_;
      const int64_t other = operand(depth);
      if (sign != '*' && (other == 0 || guesses_ > earlier_guesses)) return checked(std::nullopt);
      value = checked(sign == '*' ? value * other : sign == '/' ? value / other : value % other);
    }
    return value;
  }

  int64_t operand(int depth) {
    if (depth < limits::kNesting && accept("(") != '\0') {
      const int64_t value = terms(depth + 1);
      return checked(accept(")") != '\0' ? std::optional(value) : std::nullopt);
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_name_character));
    rest_.remove_prefix(word.size());
    if (word.empty() || is_digit(word[0])) return checked(decimal(word));
    const std::optional<Operand> named = number_of_(word);
    if (named && named->is_guess) ++guesses_;
    return checked(named ? std::optional(named->value) : std::nullopt);
  }

  std::string_view rest_;
  const NumberOf& number_of_;
  bool is_known_ = true;
  int guesses_ = 0;
};

}  // namespace

std::optional<int64_t> decimal(std::string_view text) {
  const std::optional<int64_t> number = to_integer(text);
  return number && std::to_string(*number) == text ? number : std::nullopt;
}

std::optional<int64_t> work_out(std::string_view expression, const NumberOf& number_of) {
  return Sum(expression, number_of).whole();
}

}  // namespace plan::shell
