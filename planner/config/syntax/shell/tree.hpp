#pragma once

#include "config/syntax/document.hpp"

// A script in bash's grammar, before any meaning is given to it.
namespace plan::shell {

struct Span {
  size_t begin = 0;
  size_t end = 0;
  auto operator<=>(const Span&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct Node;

// A stretch of a word.
struct Part {
  enum class Kind { text, variable, arithmetic, output, other };

  Kind kind = Kind::text;
  Span span;  // Text is exactly these bytes: its quotes and backslashes lie outside.
  bool is_quoted = false;
  std::string name;            // Of a variable.
  std::string operation;       // What follows the name in braces, up to the operand: ":-", "[@]" or "%".
  std::vector<Part> inner;     // That operand, or the arithmetic.
  std::vector<Node> commands;  // Whose output it is.
};

struct Word {
  Span span;
  std::vector<Part> parts;
  bool is_assignment = false;  // It starts as one does, wherever it stands.
  bool is_array = false;       // NAME=(items)
  std::vector<Word> items;
};

struct Node {
  enum class Kind {
    simple,      // `words`
    test,        // [[ `words` ]]
    arithmetic,  // (( `words` ))
    sequence,    // `children`, each after the last as its `link` says
    subshells,   // `children`, each in a shell of its own: a pipeline, ( ) or &
    negation,    // ! `children`
    branch,      // `children`: conditions and bodies in turn, and perhaps one for `else`
    choice,      // case `words`; each child is an `arm`
    arm,         // `words` ) `children`
    each,        // for `name` in `words`; do `children`
    loop,        // while `children[0]`; do `children[1]`, and then any `children[2]`
    function,    // `name`() `children`
  };
  enum class Link { always, on_success, on_failure };

  Kind kind = Kind::sequence;
  Span span;
  Link link = Link::always;
  std::string name;
  std::vector<Word> words;
  std::vector<Word> redirections;  // Their targets, and the bodies of here-documents.
  std::vector<Node> children;
  bool starts_line = false;    // Of a child of a `sequence`.
  bool falls_through = false;  // Of an arm.
  bool has_list = true;        // Of `each`: false where its values come from outside the script.
};

// Throws InputError with the line.
Node parse_script(const Document& document);

}  // namespace plan::shell
