#pragma once

#include <functional>

#include "config/syntax/document.hpp"

namespace plan {

// Whether `text` is one of the choices in "a|b*". Letter case counts, except in a choice with '*'.
bool is_one_of(const std::string& choices, const std::string& text);

// A dotted path whose parts may be choices, `**` for any number of parts, or `PART[key=choices,other=]` for
// a map whose `key` has such a value and which has no `other`.
class KeyPattern {
 public:
  using Lookup = std::function<const Entry*(const std::string& key)>;

  explicit KeyPattern(const std::string& text);
  bool fits(const std::string& key, const Lookup& lookup) const;

  // Patterns for the named maps and lists that the key lies in, and for the items of those.
  static Strings enclosing(const std::string& text);
  static bool is_plain(const std::string& text) { return text.find_first_of("*|[") == std::string::npos; }

 private:
  struct Part {
    std::string choices;
    Strings conditions;
  };

  std::vector<Part> parts_;
};

}  // namespace plan
