#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& path, int code) {
  const std::string message = strf("{}: cannot write it: {}. Nothing was changed", path, std::strerror(code));
  if (code == ENOSPC || code == EDQUOT || code == EIO || code == EFBIG) throw MachineError(message);
  throw InputError(message + "; choose another path with --output");
}

// Returns errno, or 0.
int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return 0;
}

fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;  // As Linux.
  std::error_code error;
  for (int hop = 0; fs::is_symlink(path, error); ++hop) {
    if (hop == kMostLinks) fail_to_write(path, ELOOP);
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

// Replaces `target` by a new file that has the owner and permissions of `like`, where that exists.
void replace_file(const std::string& target, std::string_view bytes, const std::string& like) {
  std::string temporary = target + ".XXXXXX";
  const int descriptor = ::mkstemp(temporary.data());
  if (descriptor < 0) fail_to_write(target, errno);
  struct stat old {};
  if (::stat(like.c_str(), &old) == 0) {
    std::ignore = ::fchown(descriptor, old.st_uid, old.st_gid);  // Only root may give a file away.
  } else {
    const mode_t mask = ::umask(0);
    ::umask(mask);
    old.st_mode = 0666 & ~mask;
  }
  ::fchmod(descriptor, old.st_mode & 07777);
  int code = write_all(descriptor, bytes);
  if (code == 0 && ::fsync(descriptor) != 0) code = errno;
  if (::close(descriptor) != 0 && code == 0) code = errno;
  if (code == 0 && ::rename(temporary.c_str(), target.c_str()) != 0) code = errno;
  if (code != 0) {
    ::unlink(temporary.c_str());
    fail_to_write(target, code);
  }
}

}  // namespace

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

std::string file_identity(const std::string& path) {
  std::error_code error;
  return strf("{} {} {}", replace_all(printable(path), "\n", " "), fs::file_size(path, error),
              fs::last_write_time(path, error).time_since_epoch().count());
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  return fs::equivalent(a, b, error);
}

void require_writable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) fail_to_write(path, EISDIR);
  // Renaming over a read-only file would succeed, as would anything for root.
  if ((status.st_mode & 0222) == 0 || ::access(path.c_str(), W_OK) != 0) {
    throw InputError({path}, "the file is read-only. Nothing was changed; make it writable or use --output");
  }
}

void write_atomically(const std::string& path, std::string_view bytes) {
  require_writable(path);
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {  // A pipe or device cannot be replaced.
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int code = descriptor < 0 ? errno : write_all(descriptor, bytes);
    if (descriptor >= 0) ::close(descriptor);
    if (code != 0) fail_to_write(path, code);
    return;
  }
  const fs::path target = follow_links(path);
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), error);
  replace_file(target, bytes, target);
}

std::string keep_backup(const std::string& path) {
  std::string backup = path + ".bak";
  std::error_code error;
  for (int number = 1; fs::exists(fs::symlink_status(backup, error)); ++number) {
    backup = strf("{}.bak.{}", path, number);
  }
  replace_file(backup, read_bytes(path), path);
  return backup;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace plan
