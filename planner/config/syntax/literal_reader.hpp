#pragma once

#include <functional>

#include "config/syntax/document.hpp"

namespace plan {

// Such a call keeps its keywords as they are given. What a function does with them is anyone's guess.
bool is_constructor(const std::string& callee);

// Reads values. JSON and Python share it, since JSON as people save it (comments, trailing commas) is nearly
// Python. Each adds its own statements.
class LiteralReader {
 public:
  // Entries for the keys of maps go to `sink`, if there is one.
  LiteralReader(const Document& document, Document* sink);

  Literal value_at(size_t offset);

 protected:
  char peek() const { return at_ < source_.size() ? source_[at_] : '\0'; }
  bool ahead(std::string_view text) const { return source_.compare(at_, text.size(), text) == 0; }
  bool at_quote() const { return peek() == '"' || peek() == '\''; }
  bool accept(char c);
  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void too_deep() const;

  void skip_space(bool across_lines);
  // Up to one of `stops`, or a closing bracket, outside any brackets opened on the way. Gives where the code
  // ends. Keywords on the way become computed entries under `path`, so that none is overlooked.
  size_t skip_expression(std::string_view stops, const std::string& path = "");
  std::string name();

  Literal string();
  // A literal that more code follows is part of a computation.
  Literal value(const std::string& path, int depth);
  // The same without what follows it.
  Literal bare_value(const std::string& path, int depth);
  // The arguments of a call, from after its '(', as a map.
  Literal arguments(const std::string& path, int depth);
  // Calls `read_item` for each item up to `closer`.
  void items(char closer, const std::function<void()>& read_item);
  // Reads a value, and adds it as the entry `key`, which stands at `offset`.
  Literal record(const std::string& key, size_t offset, const std::function<Literal()>& read);

  const std::string& source_;
  size_t at_ = 0;

 private:
  void note_keyword(const std::string& path, const std::string& keyword, size_t offset, char sign);
  Literal map_item(const std::string& path, int depth, char sign);
  Literal list(const std::string& path, int depth);
  Literal repeated(Literal element, size_t begin, int depth);
  Literal word(const std::string& path, int depth);

  Syntax syntax_;
  std::string path_;
  Document* sink_;
  std::optional<LineIndex> lines_;
  int item_count_ = 0;
};

}  // namespace plan
