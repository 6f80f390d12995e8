#pragma once

#include <functional>

#include "config/syntax/shell/trace.hpp"

namespace plan::shell {

// Turns words into values, in one world at a time. An expansion may set variables there.
class Expander {
 public:
  using RunApart = std::function<void(const Node&, const World&)>;

  Expander(const Document& document, Trace& trace, RunApart run_for_output);

  Value whole(const Word& word, World& world);  // As in an assignment, where nothing is split.
  Fields fields(const Word& word, World& world);
  // Of shell arithmetic, with what it assigns.
  Value sum(const Value& expression, Span span, World& world);

  // Throws InputError once the script has taken too much.
  void spend(size_t work, size_t offset);

  bool counts_readers = true;  // False while the text is only being printed.

 private:
  void read_any(Span site, const World& world);  // So that no variable is one command's alone.
  // Several values for "$@" and "${NAME[@]}", and else one.
  std::vector<Value> expand(const Part& part, World& world);
  Value joined(const std::vector<Part>& parts, World& world);
  std::vector<Value> variable(const Part& part, World& world);
  std::vector<Value> with_default(const Part& part, const std::optional<std::vector<Value>>& items,
                                  World& world);
  // Nothing where the script has not set it.
  std::optional<std::vector<Value>> look_up(const std::string& name, Span span, const World& world);
  void hand_on(std::vector<Value>& values, Span site, bool is_replaceable);
  std::string written(Span span) const;

  const Document& document_;
  Trace& trace_;
  RunApart run_for_output_;
  int64_t work_ = 0;
};

// At the white space of a command that is read again, as by `eval`.
Fields split_at_spaces(const Field& field);

}  // namespace plan::shell
