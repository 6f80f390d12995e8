#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "model/shape.hpp"

namespace plan {

// A tensor of a graph. While a description runs, `hold` is shared by every variable that has it.
struct TensorRef {
  int id = 0;
  std::shared_ptr<void> hold;
};

// What an expression in a description gives. The accessors throw InputError for another type.
class Value {
 public:
  using List = std::vector<Value>;

  Value() = default;
  explicit Value(bool value) : data_(value) {}
  explicit Value(int64_t value) : data_(value) {}
  explicit Value(double value) : data_(value) {}
  explicit Value(std::string value) : data_(std::move(value)) {}
  explicit Value(TensorRef value) : data_(std::move(value)) {}
  explicit Value(List items);
  // A number or truth value if the text reads as one, else the text.
  static Value from_text(std::string_view text);

  bool is_none() const { return std::holds_alternative<std::monostate>(data_); }
  bool is_boolean() const { return std::holds_alternative<bool>(data_); }
  bool is_integer() const { return std::holds_alternative<int64_t>(data_); }
  bool is_number() const { return is_integer() || std::holds_alternative<double>(data_); }
  bool is_text() const { return std::holds_alternative<std::string>(data_); }
  bool is_tensor() const { return std::holds_alternative<TensorRef>(data_); }
  bool is_list() const { return std::holds_alternative<std::shared_ptr<const Items>>(data_); }

  bool truth() const;
  int64_t integer() const;
  double number() const;
  const std::string& text() const;
  const TensorRef& tensor() const;
  const List& list() const;
  Dims dims() const;  // A list of integers, or one.

  int64_t item_count() const;           // Lists within lists included.
  std::vector<int> tensor_ids() const;  // Likewise.
  Value unheld() const;                 // The same, without keeping any tensor alive.
  std::string shown() const;
  bool equals(const Value& other) const;

 private:
  struct Items {
    List values;
    int64_t count = 0;
    int depth = 1;
  };
  [[noreturn]] void expected(std::string_view kind) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, TensorRef, std::shared_ptr<const Items>>
      data_;
};

using Variables = std::map<std::string, Value, std::less<>>;

}  // namespace plan
