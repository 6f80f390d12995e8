// static_worker OPERATION PATH [OTHER] does one thing to a file, where no library can be preloaded. Its
// status is the errno.
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include <cerrno>
#include <cstdio>
#include <string_view>

namespace {

bool write_text(const char* path, const char* mode) {
  FILE* file = std::fopen(path, mode);
  return file != nullptr && std::fputs("static", file) >= 0 && std::fclose(file) == 0;
}

bool print_start(const char* path) {
  constexpr int kMostBytes = 64;
  FILE* file = std::fopen(path, "r");
  if (file == nullptr) return false;
  for (int count = 0, byte = 0; count < kMostBytes && (byte = std::fgetc(file)) != EOF; ++count)
    std::putchar(byte);
  return std::ferror(file) == 0;
}

bool print_names(const char* path) {
  dirent** items = nullptr;
  const int count = ::scandir(path, &items, nullptr, ::alphasort);
  for (int i = 0; i < count; ++i) std::printf("%s:%d ", items[i]->d_name, items[i]->d_type);
  return count >= 0;
}

bool work(std::string_view operation, const char* path, const char* other) {
  const utimbuf times{77, 77};
  if (operation == "read") return print_start(path);
  if (operation == "list") return print_names(path);
  if (operation == "remove") return std::remove(path) == 0;
  if (operation == "mkdir") return ::mkdir(path, S_IRWXU) == 0;
  if (operation == "chmod") return ::chmod(path, S_IRWXU | S_IROTH) == 0;
  if (operation == "utime") return ::utime(path, &times) == 0;
  if (operation == "rename") return std::rename(path, other) == 0;
  return write_text(path, operation.data());
}

}  // namespace

int main(int count, char** words) { return work(words[1], words[2], words[count - 1]) ? 0 : errno; }
