#include "os/view/kernel.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <memory>
#include <system_error>

namespace plan::view {
namespace {

constexpr size_t kBufferBytes = 32768;

}  // namespace

long make(SystemCall call, Pass pass) {
  auto& [a, b, c, d, e, f] = call.arguments;
  if (pass != Pass::none) f = static_cast<Word>(pass) << 32 | (f & UINT32_MAX);
#ifdef __x86_64__
  // The pass is wiped afterwards, or the program's next call would carry it too.
  asm volatile("mov %[d], %%r10; mov %[e], %%r8; mov %[f], %%r9; syscall; xor %%r9, %%r9"
               : "+a"(call.number)
               : "D"(a), "S"(b), "d"(c), [d] "r"(d), [e] "r"(e), [f] "r"(f)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return call.number;
#else
  static const auto real = reinterpret_cast<decltype(&::syscall)>(::dlsym(RTLD_NEXT, "syscall"));
  const int earlier_error = errno;
  const long result = real(call.number, a, b, c, d, e, f);
  const int error = errno;
  errno = earlier_error;
  return result == -1 ? -error : result;
#endif
}

void fail(int error) { throw std::system_error(error, std::generic_category()); }

long checked(long result) {
  if (result < 0) fail(static_cast<int>(-result));
  return result;
}

Descriptor::Descriptor(const std::string& path, int flags, mode_t mode)
    : number_(static_cast<int>(checked(kernel(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode)))) {}

Descriptor::~Descriptor() { kernel(SYS_close, number_); }

std::optional<struct stat> status_at(const std::string& path) {
  struct stat status {};
  if (kernel(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) < 0) return std::nullopt;
  return status;
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const long size = kernel(SYS_readlinkat, AT_FDCWD, path, target.data(), target.size());
  return size > 0 ? std::string(target.data(), size) : "";
}

std::string bytes_at(const std::string& path) {
  const long file = kernel(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  std::string bytes;
  std::string buffer(kBufferBytes, '\0');
  for (long size = 0; (size = kernel(SYS_read, file, buffer.data(), buffer.size())) > 0;)
    bytes.append(buffer, 0, size);
  kernel(SYS_close, file);
  return bytes;
}

long add_next_items(long folder, std::vector<FolderItem>& items) {
  const std::unique_ptr<char[]> buffer(new char[kBufferBytes]);
  const long size = kernel(SYS_getdents64, folder, buffer.get(), kBufferBytes);
  for (long at = 0; at < size;) {
    const auto* item = reinterpret_cast<const dirent64*>(&buffer[at]);
    items.push_back({item->d_name, item->d_ino, item->d_type});
    at += item->d_reclen;
  }
  return size;
}

std::vector<FolderItem> items_in(const std::string& folder) {
  const long file = kernel(SYS_openat, AT_FDCWD, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  std::vector<FolderItem> items;
  while (add_next_items(file, items) > 0) continue;
  kernel(SYS_close, file);
  return items;
}

void append_to(const std::string& path, const std::string& bytes) {
  const long file =
      kernel(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  kernel(SYS_write, file, bytes, bytes.size());
  kernel(SYS_close, file);
}

std::vector<std::string> pieces_of(const std::string& text, char terminator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start < text.size(); start += pieces.back().size() + 1)
    pieces.push_back(text.substr(start, text.find(terminator, start) - start));
  return pieces;
}

}  // namespace plan::view
