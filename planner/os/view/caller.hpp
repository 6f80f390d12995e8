#pragma once

#include "os/view/kernel.hpp"

namespace plan::view {

// The thread that makes a system call: this one in the preloaded library, and another process's in the
// tracer. Reading or writing at a bad address throws std::system_error.
class Caller {
 public:
  virtual ~Caller() = default;

  virtual pid_t thread() const = 0;
  virtual bool has_library() const = 0;  // So that it can use a patched file.
  virtual std::vector<std::string> environment() const = 0;

  virtual void read(Word address, void* bytes, size_t size) const = 0;
  virtual void write(Word address, const void* bytes, size_t size) const = 0;
  virtual std::string text_at(Word address) const = 0;
  // Puts these bytes and a zero where the caller can read them until its call has ended.
  virtual Word place(const std::string& bytes) = 0;

  template <class Value>
  Value value_at(Word address) const {
    Value value{};
    read(address, &value, sizeof value);
    return value;
  }
};

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Nothing where the call is to be made, as it now stands. Otherwise it is not to be made, and this is its
// result or the negative of its errno.
using Settled = std::optional<long>;

}  // namespace plan::view
