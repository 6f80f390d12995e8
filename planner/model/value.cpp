#include "model/value.hpp"

namespace plan {

Value::Value(List items) {
  Items whole{std::move(items)};
  for (const Value& item : whole.values) {
    whole.count += item.item_count() + (item.is_list() ? 1 : 0);
    if (item.is_list()) {
      whole.depth = std::max(whole.depth, 1 + std::get<std::shared_ptr<const Items>>(item.data_)->depth);
    }
  }
  if (whole.count > limits::kListLength || whole.depth > limits::kNesting) {
    throw InputError(strf("a list is past the limit of {} items or {} levels",
                          format_count(limits::kListLength), limits::kNesting));
  }
  data_ = std::make_shared<const Items>(std::move(whole));
}

Value Value::from_text(std::string_view text) {
  if (const auto integer = to_integer(text)) return Value(*integer);
  if (const auto number = to_number(text)) return Value(*number);
  if (const auto boolean = to_boolean(text)) return Value(*boolean);
  return Value(std::string(text));
}

void Value::expected(std::string_view kind) const {
  throw InputError(strf("expected {}, not {}", kind, shown()));
}

bool Value::truth() const {
  if (is_boolean()) return std::get<bool>(data_);
  if (is_none()) return false;
  if (!is_number()) expected("true or false");
  return number() != 0;
}

int64_t Value::integer() const {
  if (!is_integer()) expected("a whole number");
  return std::get<int64_t>(data_);
}

double Value::number() const {
  if (!is_number()) expected("a number");
  return is_integer() ? static_cast<double>(integer()) : std::get<double>(data_);
}

const std::string& Value::text() const {
  if (!is_text()) expected("text in quotes");
  return std::get<std::string>(data_);
}

const TensorRef& Value::tensor() const {
  if (!is_tensor()) expected("a tensor");
  return std::get<TensorRef>(data_);
}

const Value::List& Value::list() const {
  if (!is_list()) expected("a list");
  return std::get<std::shared_ptr<const Items>>(data_)->values;
}

Dims Value::dims() const {
  if (!is_list()) return {integer()};
  Dims dims;
  for (const Value& item : list()) dims.push_back(item.integer());
  return dims;
}

int64_t Value::item_count() const {
  return is_list() ? std::get<std::shared_ptr<const Items>>(data_)->count : 1;
}

std::vector<int> Value::tensor_ids() const {
  if (is_tensor()) return {tensor().id};
  std::vector<int> ids;
  if (!is_list()) return ids;
  for (const Value& item : list()) {
    for (const int id : item.tensor_ids()) ids.push_back(id);
  }
  return ids;
}

Value Value::unheld() const {
  if (is_tensor()) return Value(TensorRef{tensor().id, nullptr});
  if (!is_list() || tensor_ids().empty()) return *this;
  List items;
  for (const Value& item : list()) items.push_back(item.unheld());
  return Value(std::move(items));
}

std::string Value::shown() const {
  if (is_none()) return "none";
  if (is_boolean()) return truth() ? "true" : "false";
  if (is_integer()) return std::to_string(integer());
  if (is_number()) return format_number(number());
  if (is_text()) return in_quotes(text());
  return is_tensor() ? "a tensor" : strf("a list of {}", list().size());
}

bool Value::equals(const Value& other) const {
  if (is_integer() && other.is_integer()) return integer() == other.integer();
  if (is_number() && other.is_number()) return number() == other.number();
  if (data_.index() != other.data_.index()) return false;
  if (is_text()) return text() == other.text();
  if (is_tensor()) return tensor().id == other.tensor().id;
  if (!is_list()) return truth() == other.truth();
  return std::equal(list().begin(), list().end(), other.list().begin(), other.list().end(),
                    [](const Value& a, const Value& b) { return a.equals(b); });
}

}  // namespace plan
