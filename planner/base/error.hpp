#pragma once

#include <stdexcept>
#include <string>

#include "base/format.hpp"

namespace plan {

struct Location {
  std::string file;
  int line = 0;  // From 1; 0 when the whole file is meant.

  // "file:line: ", or nothing when no file is known.
  std::string prefix() const {
    if (file.empty()) return "";
    return line > 0 ? strf("{}:{}: ", file, line) : file + ": ";
  }
};

// A value, and where the user's file states it. A flag's value has no place.
template <class T>
struct Stated {
  T value;
  Location where;
};

// Something the user gave is wrong. Exit status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  InputError(const Location& where, const std::string& message)
      : std::runtime_error(where.prefix() + message), located_(true) {}

  bool located() const { return located_; }
  void explain(const std::string& prefix) {
    static_cast<std::runtime_error&>(*this) = std::runtime_error(prefix + what());
  }
  void locate(const std::string& prefix) {
    explain(prefix);
    located_ = true;
  }

 private:
  bool located_ = false;
};

// Tensors do not agree. It may be the description's fault or the input size's.
class ShapeError : public InputError {
 public:
  using InputError::InputError;
};

// A size is past what can be counted. To a search this means "does not fit".
class SizeError : public InputError {
 public:
  using InputError::InputError;
};

// A signal asked plan to end, and it has things to clear away first.
class Interrupted : public std::exception {
 public:
  explicit Interrupted(int caught) : signal(caught) {}
  int signal;
};

// The machine or the device failed. Exit status 3.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace plan
