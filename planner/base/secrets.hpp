#pragma once

#include "base/text.hpp"

// Keys, tokens and passwords, which must not reach a report, a page or the cache. One is known by the name
// that it is given under, by its place in a URL, or by a well-known prefix.
namespace plan {

Strings without_secrets(Strings words);         // Of a command.
std::string without_secrets(std::string text);  // Such as lines of a script.

// Takes the secrets of a command and of its environment out of whatever it prints, wherever they stand.
class SecretFilter {
 public:
  SecretFilter(const Strings& command, const Strings& environment);

  // A secret may arrive in two pieces, so an ending that could be the start of one is held back.
  std::string pass(std::string_view piece);
  std::string flush();
  std::string whole(std::string_view text) const;

 private:
  Strings secrets_;  // The longest first.
  std::string held_;
};

}  // namespace plan
