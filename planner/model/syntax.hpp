#pragma once

#include <map>

#include "base/yaml.hpp"
#include "model/value.hpp"

namespace plan {

// The parsed steps of a description, such as
//   - y = x -> conv(channels / 2, 3) -> batch_norm -> relu
//   - for i in range(stacks):
//       - outputs += [head(y)]
struct Expression {
  enum class Kind {
    literal,
    variable,
    list,
    comprehension,
    unary,
    binary,
    conditional,
    call,
    index,
    attribute
  };

  Kind kind = Kind::literal;
  Value value;                       // Of a literal.
  std::string word;                  // The variable, operator, function or attribute.
  int slot = 0;                      // Of a variable in its block's frame.
  std::vector<Expression> operands;  // Conditional: test, then, else. Comprehension: item, list.
  Strings keywords;                  // Names of a call's last operands.
  int depth = 1;
};

struct Statement {
  enum class Kind { assign, increment, evaluate, give_back, drop, loop, branch, no_grad, scope };

  Kind kind = Kind::evaluate;
  std::vector<int> slots;  // Assigned, dropped, or counted by a loop.
  Expression expression;   // Of a scope, a call such as checkpoint(reentrant=true).
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
  Location where;
};

struct Parameter {
  std::string name;
  std::optional<Value> fallback;  // None for a required one.
};

// "name(x, channels, stride=1)"
struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
};

struct Block {
  Signature signature;
  Strings variables;  // By slot; the parameters come first.
  std::vector<Statement> steps;
  Location where;
};

// These throw InputError.
Signature parse_signature(std::string_view text);
Block parse_block(Signature signature, const Yaml& steps);
Block parse_formula(const Yaml& scalar);  // A block that returns one expression.

// Of the words that open nested steps and take arguments.
const std::map<std::string, Signature>& scope_signatures();

}  // namespace plan
