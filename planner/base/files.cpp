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

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kLittleEndianMark = "\xFF\xFE";
constexpr std::string_view kBigEndianMark = "\xFE\xFF";

void append_utf8(std::string& text, char32_t point) {
  const int extra = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> kLead = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[extra] | (point >> (6 * extra)));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool little_endian, const std::string& file) {
  if (bytes.size() % 2 != 0)
    throw InputError({file}, "this UTF-16 file is cut short; save it again as UTF-8");
  const auto unit = [&](size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? second << 8 | first : first << 8 | second;
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 2 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(text, point);
  }
  return text;
}

std::string to_utf16(std::string_view text, bool little_endian) {
  std::string bytes;
  const auto put = [&](char32_t unit) {
    bytes += static_cast<char>(little_endian ? unit & 0xFF : unit >> 8);
    bytes += static_cast<char>(little_endian ? unit >> 8 : unit & 0xFF);
  };
  for (size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int extra = lead < 0xC0 ? 0 : lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    char32_t point = extra == 0 ? lead : lead & (0x3F >> extra);
    for (int i = 0; i < extra && at < text.size(); ++i) point = point << 6 | (text[at++] & 0x3F);
    if (point >= 0x10000) {
      put(0xD800 + ((point - 0x10000) >> 10));
      point = 0xDC00 + (point & 0x3FF);
    }
    put(point);
  }
  return bytes;
}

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

Text decode_text(std::string_view bytes, const std::string& file) {
  Text text;
  if (bytes.starts_with(kUtf8Mark)) {
    text = {std::string(bytes.substr(kUtf8Mark.size())), Encoding::utf8_bom};
  } else if (bytes.starts_with(kLittleEndianMark)) {
    text = {from_utf16(bytes.substr(2), true, file), Encoding::utf16_le};
  } else if (bytes.starts_with(kBigEndianMark)) {
    text = {from_utf16(bytes.substr(2), false, file), Encoding::utf16_be};
  } else {
    text.content = bytes;
  }
  if (const size_t zero = text.content.find('\0'); zero != std::string::npos) {
    throw InputError(
        {file, line_at(text.content, zero)},
        "a zero byte: this is binary, UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8");
  }
  return text;
}

std::string encode_text(const Text& text) {
  switch (text.encoding) {
    case Encoding::utf8_bom: return std::string(kUtf8Mark) + text.content;
    case Encoding::utf16_le: return std::string(kLittleEndianMark) + to_utf16(text.content, true);
    case Encoding::utf16_be: return std::string(kBigEndianMark) + to_utf16(text.content, false);
    case Encoding::utf8: break;
  }
  return text.content;
}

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

Text read_text(const std::string& path, Bytes limit) { return decode_text(read_bytes(path, limit), path); }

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
