#pragma once

#include <span>

#include "config/syntax/document.hpp"

// A Python file as simple statements and block headers, each with the blocks around it.
namespace plan::python {

struct Token {
  enum class Kind { name, number, string, sign };

  Kind kind = Kind::sign;
  std::string_view text;
  size_t begin = 0;
  int depth = 0;  // A bracket has that of what is around it.

  size_t end() const { return begin + text.size(); }
  bool is(std::string_view word) const { return text == word; }
  bool opens() const { return is("(") || is("[") || is("{"); }
  bool closes() const { return is(")") || is("]") || is("}"); }
};

using Tokens = std::span<const Token>;

struct Scope {
  std::string prefix;  // As "Options.__init__.", or empty for the file's own.
  size_t outer = 0;
  bool is_class = false;
  bool is_in_function = false;
};

struct Statement {
  std::vector<Token> tokens;     // Of a header, without its colon.
  std::vector<Token> formatted;  // What its f-strings hold in braces.
  size_t scope = 0;
  bool is_header = false;
  size_t inner_scope = 0;       // Of the header of a class or a function.
  bool is_conditional = false;  // Within its scope, whether it runs and how often cannot be seen.
  bool is_in_loop = false;
  bool is_for_main = false;  // Its only condition is `__name__ == "__main__"`.
};

struct Module {
  std::vector<Scope> scopes{{}};
  std::vector<Statement> statements;
};

// The tokens point into the document's text. Throws InputError with the line.
Module split_statements(const Document& document);

// At each `sign` that is no deeper in brackets than the first token, up to any `lambda`.
std::vector<Tokens> split_at(Tokens tokens, std::string_view sign);

// The variable that starts at `first`, with its attributes and constant subscripts: a.b['c'][0] is a.b.c.0.
struct Path {
  std::string text;
  size_t end = 0;  // The position after its last token.
};
Path path_at(Tokens tokens, size_t first);
// Empty where the tokens are more than a path.
std::string whole_path(Tokens tokens);

}  // namespace plan::python
