#pragma once

#include "config/document.hpp"

namespace plan {

// A value to write: a number, or a list of these.
struct Datum {
  double number = 0;
  std::optional<std::vector<Datum>> items;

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
};

std::optional<double> number_in(const Literal& literal);
bool holds(const Literal& literal, const Datum& datum);  // A lone number counts as a list of one.
std::string spelled(const Datum& datum, Syntax syntax);

// The least changes that make the literal hold the datum, in the style it has. Comments inside a list stay.
// With `comma_after_single`, a bare list of one item ends in a comma.
std::vector<Splice> splices_for(const Document& document, const Literal& literal, const Datum& datum,
                                bool comma_after_single = false);

std::string spliced(const std::string& source, std::vector<Splice> splices);

// The changed lines, each run under its line number.
std::string line_diff(const std::string& before, const std::string& after);

}  // namespace plan
