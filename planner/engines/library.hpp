#pragma once

#include <dlfcn.h>

#include <string>
#include <unordered_map>

#include "base/error.hpp"
#include "engines/abi.hpp"

namespace plan {

// A shared library, loaded for the life of the process. Only child processes load NVIDIA's.
class Library {
 public:
  Library() = default;
  explicit Library(const std::string& path) : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL)) {
    if (handle_ == nullptr) error_ = ::dlerror();
  }

  bool loaded() const { return handle_ != nullptr; }
  const std::string& error() const { return error_; }
  bool has(const char* name) const { return address(name) != nullptr; }

  template <class Result, class... Parameters, class... Arguments>
  Result operator()(const abi::Symbol<Result(Parameters...)>& symbol, Arguments... arguments) const {
    void* function = address(symbol.name);
    if (function == nullptr) throw MachineError(strf("the library is too old: it has no {}", symbol.name));
    return reinterpret_cast<Result (*)(Parameters...)>(function)(arguments...);
  }

 private:
  void* address(const char* name) const {
    const auto [entry, added] = addresses_.try_emplace(name, nullptr);
    if (added && loaded()) entry->second = ::dlsym(handle_, name);
    return entry->second;
  }

  void* handle_ = nullptr;
  std::string error_;
  mutable std::unordered_map<const char*, void*> addresses_;
};

}  // namespace plan
