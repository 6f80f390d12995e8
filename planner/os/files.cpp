#include "os/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"

namespace plan {
namespace fs = std::filesystem;

std::string read_bytes(const std::string& path, Bytes limit) {
  const int descriptor = path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  int code = descriptor < 0 ? errno : 0;
  std::string bytes;
  std::array<char, 64 * kKiB> buffer{};
  while (code == 0 && std::ssize(bytes) <= limit) {
    const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count > 0) bytes.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) code = errno;
  }
  if (descriptor >= 0) ::close(descriptor);
  if (code != 0) throw InputError({path}, strf("cannot read it: {}", std::strerror(code)));
  if (std::ssize(bytes) > limit) {
    throw InputError({path}, strf("the file is past the size limit of {}", format_bytes(limit)));
  }
  return bytes;
}

Text read_text(const std::string& path, Bytes limit) {
  Text text = decode_text(read_bytes(path, limit), path);
  if (const size_t zero = text.content.find('\0'); zero != std::string::npos) {
    throw InputError(
        {path, line_at(text.content, zero)},
        "a zero byte: this is binary, UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8");
  }
  return text;
}

bool is_file(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error) && !fs::is_directory(path, error);
}

bool is_regular_file(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

std::string file_identity(const std::string& path) {
  std::error_code error;
  return strf("{} {} {}", replace_all(printable(path), "\n", " "), fs::file_size(path, error),
              fs::last_write_time(path, error).time_since_epoch().count());
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Strings whole_environment() {
  Strings entries;
  for (char** entry = ::environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

}  // namespace plan
