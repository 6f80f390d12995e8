#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

// What a guarded job sees of this machine. This folder is compiled both into plan, for the tracer, and into
// the library that the job preloads. So it uses nothing else of plan, and calls the kernel directly, since
// the C library's functions would lead back into it.
namespace plan::view {

// On 64-bit Linux every argument of a system call, number or pointer, travels as one word.
using Word = intptr_t;

struct SystemCall {
  long number = 0;
  std::array<Word, 6> arguments{};
};

// Tells the kernel's filter who makes a call. It travels in the upper half of the sixth argument, which no
// filtered call reads. The values are arbitrary.
enum class Pass : uint32_t {
  none = 0,
  mediated = 0x706c616e,     // Its paths and addresses have been seen to.
  from_library = 0x6e616c70  // They have not, but its process has the preloaded library.
};

inline Pass pass_of(const SystemCall& call) { return static_cast<Pass>(call.arguments[5] >> 32); }

// Gives the call's result, or the negative of its errno.
long make(SystemCall call, Pass pass);

template <class Value>
Word as_word(const Value& value) {
  if constexpr (std::is_same_v<Value, std::string>) {
    return reinterpret_cast<Word>(value.c_str());
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    return static_cast<Word>(value);
  } else {
    return reinterpret_cast<Word>(value);
  }
}

template <class... Values>
SystemCall call_of(long number, const Values&... values) {
  return {number, {as_word(values)...}};
}

template <class... Values>
long kernel(long number, const Values&... values) {
  return make(call_of(number, values...), sizeof...(values) < 6 ? Pass::mediated : Pass::none);
}

// These throw std::system_error.
[[noreturn]] void fail(int error);
long checked(long result);

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, mode_t mode = S_IRUSR | S_IWUSR);  // Throws as above.
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

struct FolderItem {
  std::string name;
  ino_t inode = 0;
  unsigned char type = 0;  // As a dirent's.
};

// Each gives nothing where the path cannot be read.
std::optional<struct stat> status_at(const std::string& path);  // Of a link itself.
std::string link_target(const std::string& path);
std::string bytes_at(const std::string& path);
std::vector<FolderItem> items_in(const std::string& folder);  // With "." and "..".

long add_next_items(long folder, std::vector<FolderItem>& items);  // Gives the result of getdents.

void append_to(const std::string& path, const std::string& bytes);  // Failing is no error.
std::vector<std::string> pieces_of(const std::string& text, char terminator);

}  // namespace plan::view
