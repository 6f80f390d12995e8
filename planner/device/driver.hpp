#pragma once

#include <functional>
#include <set>

#include "card/card.hpp"
#include "device/layer_run.hpp"
#include "engines/library.hpp"

namespace plan {

class DriverError : public MachineError {
 public:
  DriverError(const std::string& message, int cuda_status) : MachineError(message), status(cuda_status) {}
  int status;
};

// The CUDA driver. Everything here throws MachineError, naming the call that failed.
class Driver {
 public:
  Driver();

  int version() const;
  int device_count() const;  // Honours CUDA_VISIBLE_DEVICES, as the driver itself does.
  int device(int ordinal) const;
  int attribute(int ordinal, int which) const;
  Card card(int ordinal) const;
  std::string uuid(int ordinal) const;

  template <class Symbol, class... Arguments>
  void call(const Symbol& symbol, Arguments... arguments) const {
    check(library(symbol, arguments...), symbol.name);
  }
  void check(int status, const char* call) const;

  Library library;

 private:
  bool has_devices_ = true;
};

// A context on one GPU. It gives back whatever it still holds when it ends.
class Context {
 public:
  Context(const Driver& driver, int ordinal);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  Bytes free_bytes() const;  // Without what is kept for the host, or held by programs that CUDA misses.
  // What the context itself took. Without NVML that cannot be seen, and this is 0.
  Bytes own_bytes() const { return own_bytes_; }
  std::optional<Address> allocate(Bytes bytes);  // Nothing when the card is full.
  void release(Address address);
  void clear(Address address, Bytes bytes) const;
  void synchronize() const;
  int64_t time_nanoseconds(const std::function<void()>& work) const;

 private:
  const Driver& driver_;
  int device_;
  Bytes own_bytes_ = 0;
  Bytes withheld_bytes_ = 0;
  std::set<Address> held_;
};

}  // namespace plan
