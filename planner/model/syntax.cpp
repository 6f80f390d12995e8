#include "model/syntax.hpp"

#include <cctype>
#include <unordered_map>

namespace plan {
namespace {

// Gives each of a block's variables a slot.
class Slots {
 public:
  explicit Slots(Strings& names) : names_(names) {}
  int of(const std::string& name) {
    const auto [entry, added] = numbers_.try_emplace(name, names_.size());
    if (added) names_.push_back(name);
    return entry->second;
  }

 private:
  Strings& names_;
  std::unordered_map<std::string, int> numbers_;
};

class LineParser {
  using Kind = Expression::Kind;

 public:
  LineParser(std::string_view text, Slots& slots) : text_(text), slots_(slots) { advance(); }

  Signature signature() {
    Signature result{name(), {}};
    expect("(");
    comma_list(")", [&] {
      Parameter& parameter = result.parameters.emplace_back(Parameter{name(), std::nullopt});
      if (accept("=")) parameter.fallback = constant(expression());
    });
    finish();
    return result;
  }

  Statement statement() {
    Statement result;
    if (accept("drop")) {
      result.kind = Statement::Kind::drop;
      result.slots = variables();
    } else {
      if (accept("return")) {
        result.kind = Statement::Kind::give_back;
      } else if (starts_assignment()) {
        result.slots = variables();
        result.kind =
            result.slots.size() == 1 && token_ == "+=" ? Statement::Kind::increment : Statement::Kind::assign;
        expect(result.kind == Statement::Kind::increment ? "+=" : "=");
      }
      result.expression = expression();
    }
    finish();
    return result;
  }

  // The part of "for i in range(3):", "if x:" or "no_grad:" before the colon.
  Statement header() {
    Statement result;
    if (accept("for")) {
      result.kind = Statement::Kind::loop;
      result.slots = variables();
      expect("in");
      result.expression = expression();
    } else if (accept("if")) {
      result.kind = Statement::Kind::branch;
      result.expression = expression();
    } else if (accept("no_grad")) {
      result.kind = Statement::Kind::no_grad;
    } else if (scope_signatures().contains(std::string(token_))) {
      result.kind = Statement::Kind::scope;
      result.expression = node(Kind::call, name());
      if (accept("(")) arguments(result.expression);
    } else {
      Strings known = keys_of(scope_signatures());
      known.insert(known.begin(), {"for", "if", "else", "no_grad"});
      throw InputError(unknown_name("step", token_, known) +
                       " (only these end in a colon; a layer is written like y = conv(x, 64, kernel=3))");
    }
    finish();
    return result;
  }

  Expression whole_expression() {
    Expression result = expression();
    finish();
    return result;
  }

 private:
  bool at_name() const { return !token_.empty() && is_name_character(token_[0]) && !is_digit(token_[0]); }

  void advance() {
    const size_t start = std::min(text_.find_first_not_of(" \t\r\n", next_), text_.size());
    size_t end = std::min(start + 1, text_.size());
    const char first = start < text_.size() ? text_[start] : '\0';
    if (first == '"' || first == '\'') {
      end = text_.find(first, end);
      if (end++ == std::string_view::npos) throw InputError("a quote is not closed");
    } else if (is_name_character(first)) {
      const auto in_number = [&] {
        const char c = text_[end];
        return is_digit(first) && (c == '.' || ((c == '-' || c == '+') && text_[end - 1] == 'e'));
      };
      while (end < text_.size() && (is_name_character(text_[end]) || in_number())) ++end;
    } else if (static_cast<unsigned char>(first) >= 0x80) {
      end = std::max(end, start + character_bytes(text_.substr(start)));
    } else {
      for (const std::string_view pair : {"->", "==", "!=", "<=", ">=", "+=", "**", "//"}) {
        if (text_.substr(start, 2) == pair) end = start + 2;
      }
    }
    token_ = text_.substr(start, end - start);
    if (token_.size() > limits::kNameLength) {
      throw InputError(strf("a word is past the limit of {} characters", limits::kNameLength));
    }
    next_ = end;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    throw InputError(strf("expected {} but found {} in {}", wanted,
                          token_.empty() ? std::string("the end") : in_quotes(token_), in_quotes(text_)));
  }
  bool accept(std::string_view word) {
    if (token_ != word) return false;
    advance();
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) unexpected(in_quotes(word));
  }
  void finish() const {
    if (!token_.empty()) unexpected("the end of the step");
  }
  std::string name() {
    if (!at_name()) unexpected("a name");
    std::string result(token_);
    advance();
    return result;
  }
  std::vector<int> variables() {
    std::vector<int> slots{slots_.of(name())};
    while (accept(",")) slots.push_back(slots_.of(name()));
    return slots;
  }
  bool starts_assignment() const {
    LineParser ahead = *this;
    if (!ahead.at_name()) return false;
    ahead.advance();
    return ahead.token_ == "=" || ahead.token_ == "+=" || ahead.token_ == ",";
  }
  template <class ParseItem>
  void comma_list(std::string_view closer, ParseItem parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (token_ != closer && !accept(",")) unexpected(strf("',' or '{}'", closer));
    }
  }

  static void check_depth(int depth) {
    constexpr int kMostTerms = 4 * limits::kNesting;
    if (depth > kMostTerms) {
      throw InputError(strf("this step is past the nesting limit of {} terms; split it", kMostTerms));
    }
  }
  static void adopt(Expression& parent, Expression child) {
    parent.depth = std::max(parent.depth, child.depth + 1);
    check_depth(parent.depth);
    parent.operands.push_back(std::move(child));
  }
  template <class... Operands>
  static Expression node(Kind kind, std::string word, Operands... operands) {
    Expression result;
    result.kind = kind;
    result.word = std::move(word);
    (adopt(result, std::move(operands)), ...);
    return result;
  }
  static Expression literal(Value value) {
    Expression result;
    result.value = std::move(value);
    return result;
  }
  static Value constant(const Expression& expression) {
    if (expression.kind != Kind::literal) throw InputError("a default must be a plain value");
    return expression.value;
  }

  Expression expression() {
    check_depth(++depth_);
    Expression result = binary(0);
    if (accept("if")) {
      Expression test = binary(0);
      expect("else");
      result = node(Kind::conditional, "", std::move(test), std::move(result), expression());
    }
    --depth_;
    return result;
  }

  // Python's levels, loosest first. "not" lies between "and" and the comparisons.
  static int precedence(std::string_view word) {
    static const std::map<std::string_view, int> levels = {
        {"or", 1}, {"and", 2}, {"==", 4}, {"!=", 4}, {"<", 4},  {"<=", 4}, {">", 4}, {">=", 4},
        {"+", 5},  {"-", 5},   {"*", 6},  {"/", 6},  {"//", 6}, {"%", 6},  {"**", 8}};
    const auto found = levels.find(word);
    return found == levels.end() ? 0 : found->second;
  }

  Expression binary(int tighter_than) {
    constexpr int kNotLevel = 3;
    constexpr int kMinusLevel = 7;
    check_depth(++depth_);
    Expression left = accept("not") ? node(Kind::unary, "not", binary(kNotLevel))
                      : accept("-") ? negated(binary(kMinusLevel))
                                    : postfix();
    while (precedence(token_) > tighter_than) {
      std::string word(token_);
      const int level = precedence(word) - (word == "**" ? 1 : 0);
      advance();
      left = node(Kind::binary, std::move(word), std::move(left), binary(level));
    }
    --depth_;
    return left;
  }

  static Expression negated(Expression operand) {
    if (operand.kind == Kind::literal && operand.value.is_integer())
      return literal(Value(-operand.value.integer()));
    return node(Kind::unary, "-", std::move(operand));
  }

  Expression postfix() {
    Expression result = primary();
    while (true) {
      if (accept("[")) {
        result = node(Kind::index, "", std::move(result), expression());
        expect("]");
      } else if (accept(".")) {
        result = node(Kind::attribute, name(), std::move(result));
      } else if (accept("->")) {
        result = node(Kind::call, name(), std::move(result));
        if (accept("(")) arguments(result);
      } else {
        return result;
      }
    }
  }

  void arguments(Expression& call) {
    comma_list(")", [&] {
      LineParser ahead = *this;
      ahead.advance();
      if (at_name() && ahead.token_ == "=") {
        call.keywords.push_back(name());
        advance();
      } else if (!call.keywords.empty()) {
        unexpected("name=value, as unnamed arguments come first,");
      }
      adopt(call, expression());
    });
  }

  Expression list() {
    Expression result = node(Kind::list, "");
    comma_list("]", [&] {
      adopt(result, expression());
      if (result.operands.size() > 1 || !accept("for")) return;
      result.kind = Kind::comprehension;
      result.slot = slots_.of(name());
      expect("in");
      adopt(result, binary(0));
      if (token_ != "]") unexpected("']'");
    });
    Value::List constants;
    for (const Expression& item : result.operands) {
      if (result.kind != Kind::list || item.kind != Kind::literal) return result;
      constants.push_back(item.value);
    }
    return literal(Value(std::move(constants)));
  }

  Expression primary() {
    if (accept("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    if (accept("[")) return list();
    if (at_name()) {
      const std::string word = name();
      const std::string folded = lower(word);
      if (folded == "true" || folded == "false") return literal(Value(folded == "true"));
      if (folded == "none") return literal({});
      Expression result = node(accept("(") ? Kind::call : Kind::variable, word);
      if (result.kind == Kind::call) arguments(result);
      if (result.kind == Kind::variable) result.slot = slots_.of(word);
      return result;
    }
    const bool is_text = token_.starts_with('"') || token_.starts_with('\'');
    if (!is_text && !to_number(token_)) unexpected("a value");
    Expression result =
        literal(is_text ? Value(std::string(token_.substr(1, token_.size() - 2))) : Value::from_text(token_));
    advance();
    return result;
  }

  std::string_view text_;
  Slots& slots_;
  std::string_view token_;
  size_t next_ = 0;
  int depth_ = 0;
};

std::vector<Statement> parse_steps(const Yaml& steps, Slots& slots) {
  std::vector<Statement> statements;
  for (const Yaml& step : steps.list()) {
    try {
      if (step.kind != Yaml::Kind::map) {
        statements.push_back(LineParser(step.scalar(), slots).statement());
      } else if (step.items.size() != 1) {
        throw InputError("write each step on its own line, starting with '- '");
      } else if (const Yaml& body = step.items[0]; body.key != "else") {
        statements.push_back(LineParser(body.key, slots).header());
        statements.back().body = parse_steps(body, slots);
      } else if (!statements.empty() && statements.back().kind == Statement::Kind::branch &&
                 statements.back().otherwise.empty()) {
        statements.back().otherwise = parse_steps(body, slots);
        continue;
      } else {
        throw InputError("'else' must follow an 'if'");
      }
    } catch (InputError& error) {
      if (!error.located()) error.locate(step.where.prefix());
      throw;
    }
    statements.back().where = step.where;
  }
  return statements;
}

}  // namespace

Signature parse_signature(std::string_view text) {
  Strings unused;
  Slots slots(unused);
  return LineParser(text, slots).signature();
}

Block parse_block(Signature signature, const Yaml& steps) {
  Block block{.signature = std::move(signature), .where = steps.key_location()};
  Slots slots(block.variables);
  for (const Parameter& parameter : block.signature.parameters) slots.of(parameter.name);
  if (block.variables.size() != block.signature.parameters.size()) {
    throw InputError(block.where, "two parameters have the same name");
  }
  block.steps = parse_steps(steps, slots);
  return block;
}

Block parse_formula(const Yaml& scalar) {
  Block block{{scalar.key, {}}, {}, std::vector<Statement>(1), scalar.where};
  Slots slots(block.variables);
  Statement& only = block.steps[0];
  only.kind = Statement::Kind::give_back;
  only.where = scalar.where;
  only.expression =
      scalar.parsed([&](const std::string& text) { return LineParser(text, slots).whole_expression(); });
  return block;
}

const std::map<std::string, Signature>& scope_signatures() {
  static const std::map<std::string, Signature> signatures = {
      {"autocast", parse_signature("autocast(dtype='float16')")},
      {"checkpoint", parse_signature("checkpoint(reentrant=false, enabled=true)")},
      {"module", parse_signature("module(path, positional=true)")}};
  return signatures;
}

}  // namespace plan
