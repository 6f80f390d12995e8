#include "config/syntax/edit.hpp"

#include <cmath>

namespace plan {
namespace {

bool is_float(const Literal& literal) {
  return std::any_of(literal.items.begin(), literal.items.end(), is_float) ||
         (number_in(literal) && literal.plain().find_first_of(".eE") != std::string::npos);
}

// PyYAML takes 1e-05 for text, and yacs and MMCV refuse a whole number where there was a float.
std::string spelled_number(double number, bool as_float) {
  const bool whole = number == std::floor(number) && std::abs(number) < 1e15;
  std::string text = whole ? strf("{:.0f}", number) : format_number(number);
  const size_t exponent = text.find('e');
  if (!has_text(text, ".") && (exponent != std::string::npos || as_float))
    text.insert(std::min(exponent, text.size()), ".0");
  return text;
}

std::string spelled_as(const Datum& datum, Syntax syntax, bool as_float) {
  if (datum.word == "true" || datum.word == "false")
    return syntax != Syntax::python ? datum.word : datum.word == "true" ? "True" : "False";
  const bool needs_quotes = syntax == Syntax::python || syntax == Syntax::json || syntax == Syntax::toml;
  if (!datum.word.empty()) return needs_quotes ? strf("\"{}\"", datum.word) : datum.word;
  if (!datum.items) return spelled_number(datum.number, as_float);
  Strings texts;
  for (const Datum& item : *datum.items) texts.push_back(spelled_as(item, syntax, as_float));
  if (syntax == Syntax::shell) return join(texts, ",");
  return syntax == Syntax::ini ? join(texts, ", ") : strf("[{}]", join(texts, ", "));
}

// Where the file writes a switch as 0 or 1, so does its new value.
std::string spelled_over(const Literal& old, const Datum& datum, Syntax syntax, bool as_float) {
  const std::optional<bool> truth =
      datum.word == "true" || datum.word == "false" ? to_boolean(datum.word) : std::nullopt;
  if (truth && number_in(old)) return *truth ? "1" : "0";
  if (truth && (old.text == "True" || old.text == "False")) return spelled_as(datum, Syntax::python, false);
  return spelled_as(datum, old.quoted ? Syntax::shell : syntax, as_float);
}

size_t outer_begin(const Literal& item) { return item.begin - (item.quoted ? 1 : 0); }
size_t outer_end(const Literal& item) { return item.end + (item.quoted ? 1 : 0); }

bool has_comment(std::string_view between) { return between.find_first_of("#/") != std::string::npos; }

// The separator of a list within the text between two items: a comma outside comments, or YAML's dash.
size_t separator_in(std::string_view between, Literal::Style style) {
  if (style == Literal::Style::dashed) return between.rfind('-');
  for (size_t at = 0; at < between.size(); ++at) {
    if (between[at] == ',') return at;
    if (between.substr(at, 2) == "/*") {
      at = std::min(between.find("*/", at + 2), between.size()) + 1;
    } else if (between[at] == '#' || between[at] == '/') {
      at = std::min(between.find('\n', at), between.size());
    }
  }
  return std::string::npos;
}

class ListEditor {
 public:
  ListEditor(const Document& document, const Literal& list, std::vector<Splice>& splices)
      : document_(document), source_(document.text.content), list_(list), splices_(splices) {}

  void remove_from(size_t first) {
    for (size_t i = first; i < list_.items.size(); ++i) {
      const size_t gap = outer_end(list_.items[i - 1]);
      const std::string_view text = between(i);
      const size_t separator = separator_in(text, list_.style);
      if (!has_comment(text) || separator == std::string::npos) {
        splices_.push_back({gap, outer_end(list_.items[i]), ""});
      } else {
        splices_.push_back({gap + separator, gap + separator + 1, ""});
        splices_.push_back({outer_begin(list_.items[i]), outer_end(list_.items[i]), ""});
      }
    }
  }

  void append(const std::string& item) {
    const size_t end = outer_end(list_.items.back());
    splices_.push_back({end, end, separator() + item});
  }

  void end_with_comma() {
    const size_t end = outer_end(list_.items.back());
    if (end >= list_.end || separator_in(std::string_view(source_).substr(end, list_.end - end),
                                         list_.style) == std::string::npos) {
      splices_.push_back({outer_end(list_.items[0]), outer_end(list_.items[0]), ","});
    }
  }

 private:
  std::string_view between(size_t index) const {
    const size_t begin = outer_end(list_.items[index - 1]);
    return std::string_view(source_).substr(begin, std::max(begin, outer_begin(list_.items[index])) - begin);
  }

  std::string separator() const {
    if (list_.items.size() > 1 && !has_comment(between(list_.items.size() - 1)))
      return std::string(between(list_.items.size() - 1));
    if (list_.style != Literal::Style::dashed) return document_.syntax == Syntax::shell ? "," : ", ";
    const size_t indent = list_.begin - (source_.rfind('\n', list_.begin) + 1);
    return line_end_of(source_) + std::string(indent, ' ') + "- ";
  }

  const Document& document_;
  const std::string& source_;
  const Literal& list_;
  std::vector<Splice>& splices_;
};

struct ListStyle {
  bool comma_after_single = false;
  bool has_floats = false;
};

void add_splices(const Document& document, const Literal& literal, const Datum& datum, ListStyle style,
                 std::vector<Splice>& splices) {
  const bool needs_comma = style.comma_after_single && datum.items && datum.items->size() == 1;
  if (holds(literal, datum) &&
      (!needs_comma || literal.kind == Literal::Kind::list || literal.text.size() == 1))
    return;
  const bool as_float = datum.is_count ? literal.text.ends_with(".0") : style.has_floats || is_float(literal);
  if (!datum.items) {
    splices.push_back({literal.begin, literal.end, spelled_over(literal, datum, document.syntax, as_float)});
    return;
  }
  const std::vector<Datum>& items = *datum.items;
  if (literal.kind != Literal::Kind::list || literal.items.empty() || items.empty()) {
    const bool stays_bare = literal.kind == Literal::Kind::scalar && items.size() == 1;
    const std::string text = spelled_over(literal, stays_bare ? items[0] : datum, document.syntax, as_float);
    splices.push_back({literal.begin, literal.end, text + (needs_comma && text.size() > 1 ? "," : "")});
    return;
  }
  for (size_t i = 0; i < std::min(items.size(), literal.items.size()); ++i)
    add_splices(document, literal.items[i], items[i], {.has_floats = as_float}, splices);
  ListEditor editor(document, literal, splices);
  if (items.size() == 1 && (needs_comma || literal.text.starts_with('('))) editor.end_with_comma();
  if (items.size() < literal.items.size()) editor.remove_from(items.size());
  for (size_t i = literal.items.size(); i < items.size(); ++i)
    editor.append(spelled_as(items[i], document.syntax, as_float));
}

}  // namespace

std::optional<double> number_in(const Literal& literal) {
  return literal.kind == Literal::Kind::scalar ? to_number(replace_all(literal.plain(), "_", ""))
                                               : std::nullopt;
}

bool holds(const Literal& literal, const Datum& datum) {
  if (!datum.word.empty()) return lower(literal.plain()) == lower(datum.word);
  if (!datum.items) return number_in(literal) == datum.number;
  if (literal.kind != Literal::Kind::list)
    return datum.items->size() == 1 && holds(literal, datum.items->front());
  return std::equal(literal.items.begin(), literal.items.end(), datum.items->begin(), datum.items->end(),
                    holds);
}

std::string spelled(const Datum& datum, Syntax syntax) { return spelled_as(datum, syntax, false); }

std::string spelled_as_float(double number) { return spelled_number(number, true); }

std::vector<Splice> splices_for(const Document& document, const Literal& literal, const Datum& datum,
                                bool comma_after_single) {
  std::vector<Splice> splices;
  add_splices(document, literal, datum, {.comma_after_single = comma_after_single}, splices);
  return splices;
}

std::vector<Splice> splices_for_records(const Document& document, const Literal& list,
                                        const std::vector<const Literal*>& fields,
                                        const std::vector<Datum>& numbers) {
  std::vector<Splice> splices;
  ListEditor editor(document, list, splices);
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i < fields.size()) {
      add_splices(document, *fields[i], numbers[i], {.has_floats = true}, splices);
    } else {
      const Literal& field = *fields.back();
      editor.append(
          text_after(list.items.back(), {{field.begin, field.end, spelled_number(numbers[i].number, true)}}));
    }
  }
  if (numbers.size() < fields.size()) editor.remove_from(numbers.size());
  return splices;
}

std::string text_after(const Literal& literal, std::vector<Splice> splices) {
  for (Splice& splice : splices) {
    splice.begin -= literal.begin;
    splice.end -= literal.begin;
  }
  return spliced(literal.text, std::move(splices));
}

std::string spliced(const std::string& source, std::vector<Splice> splices) {
  std::stable_sort(splices.begin(), splices.end(), [](const Splice& a, const Splice& b) {
    return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
  });
  std::string result;
  size_t done = 0;
  for (const Splice& splice : splices) {
    if (splice.begin < done)
      throw InputError("two settings are bound to the same value; give each its own key");
    result.append(source, done, splice.begin - done).append(splice.text);
    done = splice.end;
  }
  return result.append(source, std::min(done, source.size()));
}

std::string line_diff(const std::string& before, const std::string& after) {
  const Strings old_lines = before.empty() ? Strings() : split(replace_all(before, "\r\n", "\n"), '\n');
  const Strings new_lines = split(replace_all(after, "\r\n", "\n"), '\n');
  // Edits are small, so the nearest pair of equal lines is where the files meet again.
  const auto rejoin = [&](size_t i, size_t j) -> std::pair<size_t, size_t> {
    for (size_t distance = 0; distance <= 2 * size_t{limits::kGpus}; ++distance) {
      for (size_t a = i; a <= i + distance && a < old_lines.size(); ++a) {
        const size_t b = j + distance - (a - i);
        if (b < new_lines.size() && old_lines[a] == new_lines[b]) return {a, b};
      }
    }
    return {old_lines.size(), new_lines.size()};
  };
  std::string diff;
  for (size_t i = 0, j = 0; i < old_lines.size() || j < new_lines.size(); ++i, ++j) {
    const auto [old_end, new_end] = rejoin(i, j);
    if (old_end > i || new_end > j) diff += strf("@@ line {}\n", i + 1);
    for (; i < old_end; ++i) diff += strf("-{}\n", old_lines[i]);
    for (; j < new_end; ++j)
      diff += j + 1 == new_lines.size() && new_lines[j].empty() ? "" : strf("+{}\n", new_lines[j]);
  }
  return diff;
}

}  // namespace plan
