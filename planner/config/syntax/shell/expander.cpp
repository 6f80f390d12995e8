#include "config/syntax/shell/expander.hpp"

#include "config/syntax/shell/refusals.hpp"
#include "config/syntax/shell/sums.hpp"
#include "config/syntax/spellings.hpp"

namespace plan::shell {
namespace {

constexpr const char* kSpaces = " \t\r\n";

Value joined_by_spaces(const std::vector<Value>& values) {
  Value result;
  for (const Value& value : values) {
    if (&value != &values.front()) result.push_back({.text = " "});
    result.insert(result.end(), value.begin(), value.end());
  }
  return result;
}

// Builds the fields of one word.
class FieldList {
 public:
  explicit FieldList(Span word) : word_(word) {}

  void add(const Piece& piece) {
    if (!is_open_) fields.push_back({.word = word_});
    is_open_ = true;
    if (!piece.text.empty()) fields.back().value.push_back(piece);
  }

  void add_split(const Piece& piece) {
    if (!piece.is_known()) return add(piece);
    for (size_t at = 0; at < piece.text.size();) {
      const size_t end = std::min(piece.text.find_first_of(kSpaces, at), piece.text.size());
      if (end > at) {
        add({.text = piece.text.substr(at, end - at),
             .offset = piece.offset == kNowhere ? kNowhere : piece.offset + at,
             .route = piece.route,
             .default_of = piece.default_of});
      }
      if (end < piece.text.size()) close();
      at = end + 1;
    }
  }

  void close() { is_open_ = false; }

  Fields fields;

 private:
  Span word_;
  bool is_open_ = false;
};

// As {1..4} or {a,b}, which stand for several words.
bool has_brace_list(const Word& word, std::string_view source) {
  std::string bare;
  for (const Part& part : word.parts) {
    if (part.kind == Part::Kind::text && !part.is_quoted)
      bare += source.substr(part.span.begin, part.span.end - part.span.begin);
  }
  const size_t open = bare.find('{');
  const size_t close = bare.rfind('}');
  return open < close && close != std::string::npos &&
         std::min(bare.find(',', open), bare.find("..", open)) < close;
}

Strings names_in(const std::string& text) {
  std::string spaced = text;
  std::replace_if(spaced.begin(), spaced.end(), std::not_fn(is_name_character), ' ');
  Strings names = split(spaced, ' ');
  std::erase_if(names, [](const std::string& name) { return name.empty() || is_digit(name[0]); });
  return names;
}

bool may_assign(std::string expression) {
  if (has_text(expression, "<<=") || has_text(expression, ">>=")) return true;
  for (const char* comparison : {"==", "!=", "<=", ">="})
    expression = replace_all(expression, comparison, " ");
  return has_text(expression, "=") || has_text(expression, "++") || has_text(expression, "--");
}

}  // namespace

Expander::Expander(const Document& document, Trace& trace, RunApart run_for_output)
    : document_(document), trace_(trace), run_for_output_(std::move(run_for_output)) {}

std::string Expander::written(Span span) const {
  return document_.text.content.substr(span.begin, span.end - span.begin);
}

void Expander::spend(size_t work, size_t offset) {
  work_ += static_cast<int64_t>(work);
  if (work_ <= limits::kScriptSteps) return;
  throw InputError(
      {document_.path, line_at(document_.text.content, offset)},
      strf("following this script is past the limit of {} steps. Put the command that trains in a "
           "file of its own",
           format_count(limits::kScriptSteps)));
}

Value Expander::joined(const std::vector<Part>& parts, World& world) {
  Value result;
  for (const Part& part : parts) {
    for (Piece& piece : joined_by_spaces(expand(part, world))) {
      piece.is_quoted = part.is_quoted;
      result.push_back(std::move(piece));
    }
  }
  return result;
}

Value Expander::whole(const Word& word, World& world) {
  Value value = joined(word.parts, world);
  for (Piece& piece : value) piece.is_quoted = false;
  return value;
}

Fields Expander::fields(const Word& word, World& world) {
  FieldList list(word.span);
  const auto separators = world.variables.find("IFS");
  const bool splits_otherwise = separators != world.variables.end() && !separators->second.items.empty();
  for (const Part& part : word.parts) {
    const bool splits = part.kind != Part::Kind::text && !part.is_quoted;
    std::vector<Value> values = expand(part, world);
    const auto is_one_word = [&](const Value& value) {
      const Value& separating = separators->second.items[0];
      return is_known(separating) &&
             text_of(value).find_first_of(text_of(separating) + kSpaces) == std::string::npos;
    };
    if (splits && splits_otherwise && !std::ranges::all_of(values, is_one_word))
      values = {
          unknown_value(written(part.span), separators->second.set_at, Variable{values}.may_hold_flags())};
    for (const Value& value : values) {
      if (&value != &values.front()) list.close();
      if (!splits) list.add({});
      for (const Piece& piece : value) splits && !piece.is_quoted ? list.add_split(piece) : list.add(piece);
    }
  }
  if (has_brace_list(word, document_.text.content))
    return {{unknown_value(written(word.span), word.span.begin), word.span}};
  return std::move(list.fields);
}

std::vector<Value> Expander::expand(const Part& part, World& world) {
  constexpr size_t kBytesPerStep = 64;
  std::vector<Value> values;
  if (part.kind == Part::Kind::text) {
    values = {{{.text = written(part.span), .offset = part.span.begin, .route = {{part.span}}}}};
  } else if (part.kind == Part::Kind::variable) {
    values = variable(part, world);
  } else if (part.kind == Part::Kind::arithmetic) {
    const Value expression = joined(part.inner, world);
    const bool may_be_refused = may_refuse_sum(expression, world);
    values = {sum(expression, part.span, world)};
    if (may_be_refused && !is_known(values[0])) world.may_refuse(part.span.begin);
    hand_on(values, part.span, !may_assign(text_of(expression)));
  } else {
    for (const Node& command : part.commands) run_for_output_(command, world);
    values = {unknown_value(written(part.span), part.span.begin)};
  }
  for (const Value& value : values) {
    for (const Piece& piece : value)
      spend(1 + piece.route.size() + piece.text.size() / kBytesPerStep, part.span.begin);
  }
  return values;
}

void Expander::hand_on(std::vector<Value>& values, Span site, bool is_replaceable) {
  const size_t bytes = is_replaceable && values.size() == 1 ? text_of(values[0]).size() : kNowhere;
  for (Value& value : values) {
    if (value.size() == 1 && !value[0].is_known() && values.size() == 1) value[0].text = written(site);
    for (Piece& piece : value) {
      if (counts_readers && !piece.route.empty()) trace_.readers[piece.route.back().span].insert(site);
      piece.route.push_back({site, bytes});
    }
  }
}

void Expander::read_any(Span site, const World& world) {
  for (const Span place : counts_readers ? places_of_values(world) : std::vector<Span>())
    trace_.readers[place].insert(site);
}

std::optional<std::vector<Value>> Expander::look_up(const std::string& name, Span span, const World& world) {
  const auto unknown = [&](size_t cause, bool may_be_flags) {
    return std::vector<Value>{unknown_value(written(span), cause, may_be_flags)};
  };
  const auto found = world.variables.find(name);
  const bool is_set = found != world.variables.end();
  if (world.lasting_code_at != kNowhere)
    return unknown(world.lasting_code_at, is_set && found->second.may_hold_flags());
  const bool is_all = name == "@" || name == "*";
  if (is_all || name == "#" || to_integer(name).value_or(0) > 0) {
    if (world.arguments_lost_at != kNowhere) return unknown(world.arguments_lost_at, is_all);
    if (!world.arguments) return name == "#" ? std::optional(unknown(span.begin, false)) : std::nullopt;
    if (is_all) return world.arguments;
    if (name == "#") return {{{{.text = std::to_string(world.arguments->size())}}}};
    const size_t position = to_integer(name).value_or(1) - 1;
    return position < world.arguments->size() ? std::vector<Value>{world.arguments->at(position)}
                                              : std::vector<Value>();
  }
  if (is_set) {
    std::vector<Variable>& read = trace_.values_read[name];
    if (read.empty() || read.back() != found->second) read.push_back(found->second);
    return found->second.items;
  }
  if (world.unseen_code_at != kNowhere) return unknown(world.unseen_code_at, false);
  const bool is_from_outside = name.empty() || !is_name_character(name[0]) || is_digit(name[0]) ||
                               fits_any(spellings().shell.outside_variables, name) ||
                               !environment(name.c_str()).empty();
  return is_from_outside ? std::optional(unknown(span.begin, false)) : std::nullopt;
}

std::vector<Value> Expander::with_default(const Part& part, const std::optional<std::vector<Value>>& items,
                                          World& world) {
  const char sign = part.operation.back();
  const bool is_unset =
      !items || items->empty() || (part.operation[0] == ':' && text_of(items->front()).empty());
  const bool may_be_unset = !is_unset && std::ranges::none_of(items->front(), [](const Piece& piece) {
    return piece.is_known() && !piece.text.empty();
  }) && !is_known(items->front());
  if (may_be_unset) {
    const Piece& piece = *std::ranges::find_if_not(items->front(), &Piece::is_known);
    const World before = world;
    const bool may_be_flags = Variable{{items->front(), joined(part.inner, world)}}.may_hold_flags();
    merge_into(world, before, piece.cause);
    return {unknown_value(written(part.span), piece.cause, may_be_flags)};
  }
  if (sign == '+' ? is_unset : !is_unset) return {sign == '+' ? Value() : items->front()};
  Value value = joined(part.inner, world);
  for (Piece& piece : value) {
    if (!items && piece.default_of.empty()) piece.default_of = part.name;
  }
  if (sign == '=') {
    if (is_digit(part.name[0])) world.may_refuse(part.span.begin);
    Value kept = value;
    for (Piece& piece : kept) piece.is_quoted = false;
    world.assign(part.name, {kept}, part.span.begin);
    if (!part.is_quoted) value = kept;
  }
  return {value};
}

std::vector<Value> Expander::variable(const Part& part, World& world) {
  const std::optional<std::vector<Value>> items = look_up(part.name, part.span, world);
  const std::string& operation = part.operation;
  const bool is_all = part.name == "@" || part.name == "*";
  const bool names_flags = is_all || fits_any(spellings().shell.flag_variables, part.name);
  const bool is_plain = operation.empty() || operation == ":?" || operation == "?";
  const bool has_index = operation.starts_with('[') && operation.ends_with(']');
  const int64_t index = is_plain    ? 0
                        : has_index ? decimal(operation.substr(1, operation.size() - 2)).value_or(-1)
                                    : -1;
  if (part.name.empty()) world.may_refuse(part.span.begin);
  std::vector<Value> values;
  if (!is_all && has_item(Strings{":-", "-", ":=", "=", ":+", "+"}, operation)) {
    values = with_default(part, items, world);
  } else if (items && (operation == "[@]" || (is_plain && part.name == "@"))) {
    values = *items;
  } else if (items && (operation == "[*]" || (is_plain && is_all)) && !world.variables.contains("IFS")) {
    values = {joined_by_spaces(*items)};
  } else if (items && !is_all && (is_plain || (index >= 0 && std::ranges::all_of(*items, is_known)))) {
    values = {index < std::ssize(*items) ? items->at(index) : Value()};
  } else {
    std::vector<Value> used = items.value_or(std::vector<Value>());
    const World before = world;
    used.push_back(joined(part.inner, world));
    if (may_refuse_braces(part, used.back(), world)) world.may_refuse(part.span.begin);
    merge_into(world, before, part.span.begin);
    hand_on(used, part.span, false);
    // A name's name, an index and an offset may each lead to any variable.
    if (operation.starts_with('!') || has_index || has_text(written(part.span), ":"))
      read_any(part.span, world);
    if (operation.ends_with('='))
      operation[0] == '!' ? world.forget_all(part.span.begin) : world.forget(part.name, part.span.begin);
    values = {unknown_value("", part.span.begin, Variable{used}.may_hold_flags())};
  }
  for (Value& value : values) {
    for (Piece& piece : value) piece.may_be_flags = !piece.is_known() && (piece.may_be_flags || names_flags);
  }
  hand_on(values, part.span, !operation.ends_with('='));
  return values;
}

Value Expander::sum(const Value& expression, Span span, World& world) {
  std::string text = text_of(expression);
  std::vector<Value> operands = {expression};
  std::map<std::string, int64_t> numbers;
  const Strings names = names_in(text);
  bool holds_code = false;  // The text of a variable is worked out as a sum in its turn.
  for (const std::string& name : names) {
    const std::vector<Value> items = look_up(name, span, world).value_or(std::vector<Value>());
    if (items.empty()) continue;
    operands.push_back(items[0]);
    const std::optional<int64_t> number = is_known(items[0]) ? decimal(text_of(items[0])) : std::nullopt;
    if (number) numbers[name] = *number;
    if (!number && is_known(items[0])) read_any(span, world);
    holds_code = holds_code || (is_known(items[0]) && may_assign(text_of(items[0])));
  }
  hand_on(operands, span, false);
  // NAME=SUM, or NAME*=SUM and the like.
  const size_t sign = may_assign(text) ? text.find('=') : std::string::npos;
  std::string target(sign == std::string::npos ? "" : trim(text.substr(0, sign)));
  const bool has_operator = !target.empty() && has_text("+-*/%", target.substr(target.size() - 1));
  if (!target.empty()) text = strf("{}({})", has_operator ? target : "", text.substr(sign + 1));
  target = trim(target.substr(0, target.size() - (has_operator ? 1 : 0)));
  const std::optional<int64_t> result = work_out(text, [&](const std::string& name) {
    return numbers.contains(name) ? std::optional(Operand{numbers.at(name)}) : std::nullopt;
  });
  if (result && is_known(expression) &&
      (sign == std::string::npos || (!names.empty() && target == names[0]))) {
    Value value = {{.text = std::to_string(*result)}};
    for (const Value& operand : operands) {
      for (const Piece& piece : operand)
        value[0].default_of = std::max(value[0].default_of, piece.default_of);
    }
    if (!target.empty()) world.assign(target, {value}, span.begin);
    return value;
  }
  if (holds_code) world.forget_all(span.begin);
  for (const std::string& name : may_assign(text_of(expression)) ? names : Strings())
    world.forget(name, span.begin);
  return unknown_value(written(span), span.begin);
}

Fields split_at_spaces(const Field& field) {
  FieldList list(field.word);
  for (const Piece& piece : field.value) list.add_split(piece);
  return std::move(list.fields);
}

}  // namespace plan::shell
