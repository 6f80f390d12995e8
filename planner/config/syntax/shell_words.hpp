#pragma once

#include "config/syntax/document.hpp"

// A shell script cut into commands and words, before any meaning is given to them.
namespace plan {

struct ShellWord {
  size_t begin = 0;
  size_t end = 0;
};

struct ShellWords {
  std::vector<ShellWord> words;  // Without redirections.
  // The first word is `NAME=` and the rest are the items of that array.
  bool is_array = false;
  bool is_conditional = false;  // It stands in a branch, a loop or a function, or after && or ||.
};

// Throws InputError with the line.
std::vector<ShellWords> split_commands(const Document& document);

}  // namespace plan
