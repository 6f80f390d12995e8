#pragma once

#include <map>
#include <optional>

#include "base/text.hpp"

namespace plan {

enum class Command { solve, estimate, check, explain, measure, import, gpus, models };
PLAN_ENUM_NAMES(Command, "solve", "estimate", "check", "explain", "measure", "import", "gpus", "models")

// The command line as typed. Options go by their flag, such as "--batch".
class Options {
 public:
  Command command = Command::solve;
  std::string operand;  // explain's log, or import's source.
  std::map<std::string, Strings> given;

  bool has(const std::string& flag) const { return given.contains(flag); }
  std::string text(const std::string& flag) const { return has(flag) ? given.at(flag).back() : ""; }
  Strings all(const std::string& flag) const { return has(flag) ? given.at(flag) : Strings(); }
  Strings comma_list(const std::string& flag) const;
  std::map<std::string, std::string> assignments(const std::string& flag) const;  // NAME=VALUE

  template <class Enum>
  void read_enum(const std::string& flag, Enum& field) const {
    if (has(flag)) field = parse_enum<Enum>("value of " + flag, text(flag));
  }
  void read_switch(const std::string& flag, bool& field) const;
};

// Nothing when help or the version was printed instead. Throws InputError.
std::optional<Options> parse_options(int count, const char* const* arguments);

}  // namespace plan
