#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace plan {

// A YAML value that remembers where it stood. The accessors throw InputError with that place.
struct Yaml {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string text;         // Of a scalar.
  std::vector<Yaml> items;  // Of a list, or the values of a map.
  std::string key;          // Set on the values of a map.
  int key_line = 0;
  Location where;
  size_t offset = 0;      // Of the value's first byte.
  bool shared = false;    // It has an anchor, or is a copy of something that has.
  bool is_plain = false;  // A scalar without quotes or a tag.

  const Yaml* find(std::string_view name) const;
  const Yaml& at(std::string_view name) const;
  const std::string& scalar() const;
  const std::vector<Yaml>& list() const;
  const std::vector<Yaml>& map() const;
  Strings strings() const;  // A list of scalars, or one scalar.
  bool boolean() const;
  void allow_keys(const Strings& names) const;
  Location key_location() const { return {where.file, key_line}; }

  // Calls `parse` on the scalar and gives this place to the InputError it may throw.
  template <class Parse>
  auto parsed(Parse parse) const {
    try {
      return parse(scalar());
    } catch (InputError& error) {
      if (!error.located()) error.locate(where.prefix());
      throw;
    }
  }
};

// Expands aliases within the limits. Repeated keys are kept, for the caller to judge.
Yaml parse_yaml(const std::string& text, const std::string& file);

void refuse_repeated_keys(const Yaml& root);

}  // namespace plan
