#pragma once

#include "config/syntax/document.hpp"

namespace plan {

// A value to write: a number, a word, or a list of these.
struct Datum {
  double number = 0;
  std::optional<std::vector<Datum>> items;
  std::string
      word;  // Where it is not empty, it is the value. True and false are written as the syntax has them.
  bool is_count =
      false;  // It is written as a whole number even over a fraction, such as a share of the memory.

  template <class Range>
  static Datum list_of(const Range& numbers) {
    std::vector<Datum> items;
    items.reserve(numbers.size());
    for (const auto number : numbers) items.push_back({static_cast<double>(number), std::nullopt});
    return {0, std::move(items)};
  }
};

struct Splice {
  size_t begin = 0;
  size_t end = 0;
  std::string text;
  bool operator==(const Splice&) const = default;
};

std::optional<double> number_in(const Literal& literal);
bool holds(const Literal& literal, const Datum& datum);  // A lone number counts as a list of one.
std::string spelled(const Datum& datum, Syntax syntax);
std::string spelled_as_float(double number);

// The least changes that make the literal hold the datum, in the style it has. Comments inside a list stay.
// With `comma_after_single`, a bare list of one item ends in a comma.
std::vector<Splice> splices_for(const Document& document, const Literal& literal, const Datum& datum,
                                bool comma_after_single = false);

// The same for a list of maps, each of which holds one of the numbers as its literal among `fields`.
std::vector<Splice> splices_for_records(const Document& document, const Literal& list,
                                        const std::vector<const Literal*>& fields,
                                        const std::vector<Datum>& numbers);

// The literal's own text, with splices that lie inside it.
std::string text_after(const Literal& literal, std::vector<Splice> splices);

std::string spliced(const std::string& source, std::vector<Splice> splices);

// The changed lines, each run under its line number.
std::string line_diff(const std::string& before, const std::string& after);

}  // namespace plan
