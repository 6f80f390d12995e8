#include "os/staged_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>

#include "base/error.hpp"
#include "os/files.hpp"
#include "os/interrupts.hpp"

namespace plan {
namespace {

[[noreturn]] void fail_to_write(const std::string& path, int code) {
  InterruptWatch::throw_if_interrupted();
  const std::string message = strf("{}: cannot write it: {}. Nothing was changed", path, std::strerror(code));
  if (code == ENOSPC || code == EDQUOT || code == EIO || code == EFBIG) throw MachineError(message);
  throw InputError(message + "; choose another path");
}

// Gives errno, or 0.
int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0) return errno;
    bytes.remove_prefix(written);
  }
  return 0;
}

// In pieces, since the file that a slip of the hand names may be a checkpoint of many GiB.
int copy_into(int descriptor, const std::string& original) {
  const int from = ::open(original.c_str(), O_RDONLY | O_CLOEXEC);
  if (from < 0) return errno;
  std::array<char, 64 * kKiB> buffer{};
  int code = 0;
  for (ssize_t count = 1; count > 0 && code == 0;) {
    count = ::read(from, buffer.data(), buffer.size());
    code = count < 0 ? errno : write_all(descriptor, {buffer.data(), static_cast<size_t>(count)});
  }
  ::close(from);
  return code;
}

std::optional<mode_t> permissions_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_mode & ALLPERMS;
}

mode_t permissions_for(const std::string& target, const std::string& source) {
  const std::optional<mode_t> of_source = permissions_of(source);
  // A script stays a program wherever it is written, and a copy of a read-only file can be written again.
  constexpr mode_t kExecutable = S_IXUSR | S_IXGRP | S_IXOTH;
  if (const auto own = permissions_of(target)) return *own | (of_source.value_or(0) & kExecutable);
  if (of_source) return (*of_source & ACCESSPERMS) | S_IWUSR;
  const mode_t mask = ::umask(0);
  ::umask(mask);
  return DEFFILEMODE & ~mask;
}

}  // namespace

StagedFile::StagedFile(const std::string& path, std::string_view bytes, const std::string& source)
    : target_(landing_place(path)) {
  require_writable(path);
  stage(target_, permissions_for(target_, source),
        [&](int descriptor) { return write_all(descriptor, bytes); });
}

StagedFile::StagedFile(const std::string& path, const CopyOf& copy) : target_(path) {
  stage(copy.original, permissions_of(copy.original).value_or(S_IRUSR | S_IWUSR),
        [&](int descriptor) { return copy_into(descriptor, copy.original); });
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void StagedFile::stage(const std::string& owner_like, mode_t mode, const std::function<int(int)>& fill) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(target_).parent_path(), error);
  std::string temporary = target_ + ".XXXXXX";
  const int descriptor = ::mkstemp(temporary.data());
  if (descriptor < 0) fail_to_write(target_, errno);
  if (struct stat old{}; ::stat(owner_like.c_str(), &old) == 0)
    std::ignore = ::fchown(descriptor, old.st_uid, old.st_gid);  // Only root may give a file away.
  ::fchmod(descriptor, mode);
  int code = fill(descriptor);
  if (code == 0 && ::fsync(descriptor) != 0) code = errno;
  if (::close(descriptor) != 0 && code == 0) code = errno;
  if (code != 0) {
    ::unlink(temporary.c_str());
    fail_to_write(target_, code);
  }
  temporary_ = temporary;
}

void StagedFile::commit() {
  if (::rename(temporary_.c_str(), target_.c_str()) != 0)
    throw MachineError(strf("{}: cannot put the new file in its place: {}", target_, std::strerror(errno)));
  temporary_.clear();
}

bool is_stream(const std::string& path) { return is_file(path) && !is_regular_file(path); }

void write_to_stream(const std::string& path, std::string_view bytes) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const int code = descriptor < 0 ? errno : write_all(descriptor, bytes);
  if (descriptor >= 0) ::close(descriptor);
  if (code != 0) fail_to_write(path, code);
}

std::string landing_place(const std::string& path) {
  constexpr int kMostLinks = 40;  // As Linux.
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(path);
  for (int hop = 0; hop < kMostLinks; ++hop) {
    // This leaves alone a link that leads nowhere yet, and one behind a missing folder and "..".
    place = std::filesystem::weakly_canonical(place, error);
    if (error) fail_to_write(path, error.value());
    if (!std::filesystem::is_symlink(place, error)) return std::filesystem::weakly_canonical(place);
    place = place.parent_path() / std::filesystem::read_symlink(place);
  }
  fail_to_write(path, ELOOP);
}

void require_writable(const std::string& path) {
  if (is_stream(path)) return;
  std::filesystem::path place = landing_place(path);
  std::error_code error;
  if (path.ends_with('/') || std::filesystem::is_directory(place, error)) fail_to_write(path, EISDIR);
  // Renaming over a read-only file would succeed, as would anything for root.
  const std::optional<mode_t> mode = permissions_of(place);
  if (mode && ((*mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || ::access(place.c_str(), W_OK) != 0))
    throw InputError({path},
                     "the file is read-only. Nothing was changed; make it writable or write to another");
  do {
    place = place.parent_path();
  } while (place.has_relative_path() && !std::filesystem::exists(place, error));
  if (!std::filesystem::is_directory(place, error)) fail_to_write(path, ENOTDIR);
  if (::access(place.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

}  // namespace plan
