#include "model/arithmetic.hpp"

#include <cmath>

namespace plan {
namespace {

using Arguments = std::vector<Value>;

Value whole_binary(std::string_view op, int64_t a, int64_t b) {
  if (op == "+") return Value(checked_add(a, b));
  if (op == "-") return Value(checked_add(a, checked_mul(b, -1)));
  if (op == "*") return Value(checked_mul(a, b));
  if (op == "**") {
    if (b < 0 || b > 63) throw InputError("the exponent of a whole number must be from 0 to the limit of 63");
    int64_t power = 1;
    for (int64_t i = 0; i < b; ++i) power = checked_mul(power, a);
    return Value(power);
  }
  if (b == -1) return Value(op == "%" ? 0 : checked_mul(a, -1));
  const bool rounds_toward_zero = a % b != 0 && (a < 0) != (b < 0);
  return Value(op == "%" ? a % b + (rounds_toward_zero ? b : 0) : a / b - (rounds_toward_zero ? 1 : 0));
}

Value real_binary(std::string_view op, double a, double b) {
  if (op == "+") return Value(a + b);
  if (op == "-") return Value(a - b);
  if (op == "*") return Value(a * b);
  if (op == "/") return Value(a / b);
  if (op == "**") return Value(std::pow(a, b));
  return Value(op == "%" ? a - b * std::floor(a / b) : std::floor(a / b));
}

Value joined(const Value& a, const Value& b) {
  if (a.is_list()) {
    Value::List items = a.list();
    items.insert(items.end(), b.list().begin(), b.list().end());
    return Value(std::move(items));
  }
  std::string text = a.text() + (b.is_text() ? b.text() : b.shown());
  if (text.size() > limits::kNameLength) {
    throw InputError(strf("a text is past the limit of {} characters", limits::kNameLength));
  }
  return Value(std::move(text));
}

const Arguments& exactly(const Arguments& arguments, size_t count) {
  if (arguments.size() != count)
    throw InputError(strf("expected {} arguments, not {}", count, arguments.size()));
  return arguments;
}

Value whole(double number) {
  if (!(std::abs(number) < 0x1p62)) throw_overflow();
  return Value(static_cast<int64_t>(number));
}

Value range(const Arguments& arguments) {
  const int64_t first = arguments.size() == 1 ? 0 : exactly(arguments, 2)[0].integer();
  const int64_t last = arguments.back().integer();
  if (whole_binary("-", last, first).integer() > limits::kListLength) {
    throw InputError(strf("a repeat is past the limit of {} times", format_count(limits::kListLength)));
  }
  Value::List items;
  for (int64_t i = first; i < last; ++i) items.emplace_back(i);
  return Value(std::move(items));
}

int64_t divisor(const Arguments& arguments) {
  if (exactly(arguments, 2)[0].integer() < 0 || arguments[1].integer() < 1) {
    throw InputError("expected a number from 0 and a step from 1");
  }
  return arguments[1].integer();
}

}  // namespace

Value apply_binary(std::string_view op, const Value& a, const Value& b) {
  if (op == "==" || op == "!=") return Value(a.equals(b) == (op == "=="));
  if (op == "+" && (a.is_list() || a.is_text())) return joined(a, b);
  if (op == "<") return Value(a.number() < b.number());
  if (op == "<=") return Value(a.number() <= b.number());
  if (op == ">") return Value(a.number() > b.number());
  if (op == ">=") return Value(a.number() >= b.number());
  if ((op == "/" || op == "//" || op == "%") && b.number() == 0) throw InputError("division by zero");
  if (a.is_integer() && b.is_integer()) return whole_binary(op, a.integer(), b.integer());
  Value result = real_binary(op, a.number(), b.number());
  if (!std::isfinite(result.number())) throw_overflow();
  return result;
}

const std::map<std::string, Function, std::less<>>& plain_functions() {
  static const std::map<std::string, Function, std::less<>> functions = {
      {"range", range},
      {"len", [](const Arguments& a) { return Value(std::ssize(exactly(a, 1)[0].list())); }},
      {"reversed",
       [](const Arguments& a) {
         const Value::List& items = exactly(a, 1)[0].list();
         return Value(Value::List(items.rbegin(), items.rend()));
       }},
      {"min", [](const Arguments& a) { return exactly(a, 2)[0].number() <= a[1].number() ? a[0] : a[1]; }},
      {"max", [](const Arguments& a) { return exactly(a, 2)[0].number() >= a[1].number() ? a[0] : a[1]; }},
      {"int", [](const Arguments& a) { return whole(exactly(a, 1)[0].number()); }},
      {"ceil_div",
       [](const Arguments& a) {
         const int64_t step = divisor(a);
         return Value(ceil_div(a[0].integer(), step));
       }},
      {"round_up",
       [](const Arguments& a) {
         const int64_t step = divisor(a);
         return Value(round_up(a[0].integer(), step));
       }},
      {"bit_or",
       [](const Arguments& a) {
         const int64_t left = exactly(a, 2)[0].integer();
         return Value(left | a[1].integer());
       }},
      {"require",
       [](const Arguments& a) {
         if (!exactly(a, 2)[0].truth()) throw InputError(printable(a[1].text()));
         return Value();
       }},
  };
  return functions;
}

}  // namespace plan
