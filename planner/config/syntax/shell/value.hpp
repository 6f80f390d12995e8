#pragma once

#include <map>
#include <memory>
#include <set>

#include "config/syntax/shell/tree.hpp"

// What a script's words come to, and where each character came from.
namespace plan::shell {

inline constexpr size_t kNowhere = std::string::npos;

// A place that some text has passed: where it is written, and then each expansion that handed it on.
struct Hop {
  Span span;
  size_t bytes = kNowhere;  // Of all that the expansion gave, if plain text could stand in its place.
  bool operator==(const Hop&) const = default;
};

struct Piece {
  std::string text;          // Of an unknown piece, the expansion as it is written.
  size_t offset = kNowhere;  // Where the script has this very text.
  std::vector<Hop> route;
  size_t cause = kNowhere;    // What made it unknown.
  bool may_be_flags = false;  // Of an unknown piece: there are signs that it is more than one word.
  std::string default_of;     // It is what ${NAME:-...} gives where nothing outside the script sets NAME.
  bool is_quoted = false;

  bool is_known() const { return cause == kNowhere; }
  bool operator==(const Piece&) const = default;
};

using Value = std::vector<Piece>;

Value unknown_value(std::string text, size_t cause, bool may_be_flags = false);
bool is_known(const Value& value);
std::string text_of(const Value& value);
Value slice(const Value& value, size_t begin, size_t end = kNowhere);  // By positions in its text.

// One word of a command, as the program gets it.
struct Field {
  Value value;
  Span word;                                // That it was made from.
  std::optional<std::vector<Value>> items;  // Of NAME=(...).
  std::string text() const { return text_of(value); }
};

using Fields = std::vector<Field>;

struct Variable {
  std::vector<Value> items;  // One, unless it is an array or is unset.
  size_t set_at = 0;
  bool is_exported = false;
  size_t bound_at = kNowhere;  // From here on it is read-only, or converts what it is given.
  bool is_read_only = false;

  bool may_hold_flags() const;
  bool operator==(const Variable&) const = default;
};

using Variables = std::map<std::string, Variable>;

// The state of the shell on one way through the script.
struct World {
  enum class Flow { onward, next_round, out_of_loop, out_of_function, out_of_line, ended };

  Variables variables;
  std::vector<std::map<std::string, std::optional<Variable>>> hidden;  // By the locals of each open function.
  std::optional<std::vector<Value>> arguments;                         // Nothing for the script's own.
  size_t arguments_lost_at = kNowhere;
  std::map<std::string, const Node*> functions;
  std::string folder;                 // What `cd` has added to the one that the script starts in.
  size_t unseen_code_at = kNowhere;   // The last that may have set any variable.
  size_t lasting_code_at = kNowhere;  // Such code that may run again at any time.
  size_t refused_at = kNowhere;       // An error that may have cut the last command short.
  bool exports_all = false;
  std::optional<bool> succeeded;
  Flow flow = Flow::onward;
  int loops_to_leave = 0;

  void assign(const std::string& name, std::vector<Value> items, size_t offset);
  void may_refuse(size_t offset) { refused_at = std::min(refused_at, offset); }
  void forget(const std::string& name, size_t cause);
  void forget_all(size_t cause);
  bool operator==(const World&) const = default;
};

using Worlds = std::vector<World>;

// One world that stands for both. What differs between them is unknown.
void merge_into(World& world, const World& other, size_t cause);

// Where the variables have their text from.
std::vector<Span> places_of_values(const World& world);

}  // namespace plan::shell
