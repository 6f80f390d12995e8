#pragma once

#include <CLI/CLI.hpp>

#include "workflow/question.hpp"

namespace plan {

inline constexpr const char* kOnOrOff = "on|off";

// Declares the flags of one command, each with the field that it fills. What it is given must outlive the
// parse.
class Flags {
 public:
  using Take = std::function<void(const std::string&)>;

  explicit Flags(CLI::App& command) : command_(command) {}

  void heading(std::string title) { heading_ = std::move(title); }  // For the flags that follow, in the help.

  // Where it is given twice, the last counts.
  CLI::Option* value(const std::string& flag, const std::string& placeholder, const std::string& help,
                     Take take);
  // The same for `on` or `off`. Alone, the flag says `on`.
  CLI::Option* on_or_off(const std::string& flag, const std::string& help, Take take);
  // Each one counts.
  CLI::Option* repeated(const std::string& flag, const std::string& placeholder, const std::string& help,
                        Take take);
  CLI::Option* toggle(const std::string& flag, const std::string& help, std::function<void()> turn_on);

  CLI::Option* toggle(const std::string& flag, const std::string& help, bool& field);
  CLI::Option* text(const std::string& flag, const std::string& placeholder, const std::string& help,
                    std::string& field);
  void count(const std::string& flag, const std::string& help, std::optional<int64_t>& field);
  void size(const std::string& flag, const std::string& help, std::optional<Size>& field);
  CLI::Option* bytes(const std::string& flag, const std::string& help, std::optional<Bytes>& field);
  CLI::Option* assignments(const std::string& flag, const std::string& placeholder, const std::string& help,
                           Assignments& field);

  template <class Enum>
  CLI::Option* choice(const std::string& flag, const std::string& help, std::optional<Enum>& field) {
    return value(flag, join(names_of(Enum{}), "|"), help, [flag, &field](const std::string& text) {
      field = parse_enum<Enum>("value of " + flag, text);
    });
  }

 private:
  CLI::Option* add(const std::string& flag, const std::string& placeholder, const std::string& help,
                   std::function<void(const Strings&)> take_all);

  CLI::App& command_;
  std::string heading_ = "Options";
};

}  // namespace plan
