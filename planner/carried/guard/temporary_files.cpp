// Temporary files, shared memory and semaphores. The C library would make them without passing through here.
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

// Fills in the pattern's XXXXXX until `make` finds the name free.
template <class Make>
int make_under_new_name(char* pattern, int suffix_bytes, Make make) {
  constexpr std::string_view kBlank = "XXXXXX";
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const ptrdiff_t blank_at = static_cast<ptrdiff_t>(std::strlen(pattern)) - suffix_bytes - std::ssize(kBlank);
  if (suffix_bytes < 0 || blank_at < 0 || !std::string_view(pattern + blank_at).starts_with(kBlank))
    return static_cast<int>(with_errno(-EINVAL));
  for (int tries = 0; tries < TMP_MAX; ++tries) {
    std::array<unsigned char, kBlank.size()> chance{};
    view::kernel(SYS_getrandom, chance.data(), chance.size(), 0);
    for (size_t i = 0; i < chance.size(); ++i)
      pattern[blank_at + i] = kLetters[(chance[i] + tries) % kLetters.size()];
    if (const int result = make(); result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

std::string in_shared_memory(const char* prefix, const char* name) {
  return std::string(view::kSharedMemoryFolder) + '/' + prefix + (name + std::strspn(name, "/"));
}

sem_t* mapped_semaphore(int file) {
  constexpr int kMostWaits = 1000;
  constexpr timespec kWait{.tv_nsec = 1'000'000};
  if (file < 0) return SEM_FAILED;
  // Another process may have made the file, and not yet filled it.
  const auto is_empty = [&] { return view::kernel(SYS_lseek, file, 0, SEEK_END) == 0; };
  for (int waits = 0; waits < kMostWaits && is_empty(); ++waits) ::nanosleep(&kWait, nullptr);
  const long address = with_errno(
      is_empty() ? -ENOSPC
                 : view::kernel(SYS_mmap, 0, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  view::kernel(SYS_close, file);
  return address == -1 ? SEM_FAILED : std::bit_cast<sem_t*>(address);
}

}  // namespace

PLAN_INTERPOSE(int, mkostemps, char* pattern, int suffix_bytes, int flags) {
  return make_under_new_name(pattern, suffix_bytes, [&] {
    return guarded(SYS_openat, AT_FDCWD, pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL,
                   S_IRUSR | S_IWUSR);
  });
}
PLAN_INTERPOSE(int, mkstemps, char* pattern, int suffix_bytes) {
  return guarded_mkostemps(pattern, suffix_bytes, 0);
}
PLAN_INTERPOSE(int, mkostemp, char* pattern, int flags) { return guarded_mkostemps(pattern, 0, flags); }
PLAN_INTERPOSE(int, mkstemp, char* pattern) { return guarded_mkostemps(pattern, 0, 0); }
PLAN_ALSO_AS(mkostemps, mkostemps64)
PLAN_ALSO_AS(mkstemps, mkstemps64)
PLAN_ALSO_AS(mkostemp, mkostemp64)
PLAN_ALSO_AS(mkstemp, mkstemp64)

PLAN_INTERPOSE(char*, mkdtemp, char* pattern) {
  const auto make = [&] { return guarded(SYS_mkdirat, AT_FDCWD, pattern, S_IRWXU); };
  return make_under_new_name(pattern, 0, make) == 0 ? pattern : nullptr;
}

PLAN_INTERPOSE(FILE*, tmpfile) {
  std::string path = P_tmpdir "/tmpfXXXXXX";
  const int file = guarded_mkstemp(path.data());
  if (file < 0) return nullptr;
  guarded(SYS_unlinkat, AT_FDCWD, path, 0);
  return ::fdopen(file, "w+");
}
PLAN_ALSO_AS(tmpfile, tmpfile64)

PLAN_INTERPOSE(int, shm_open, const char* name, int flags, mode_t mode) {
  return guarded(SYS_openat, AT_FDCWD, in_shared_memory("", name), flags | O_NOFOLLOW | O_CLOEXEC, mode);
}
PLAN_INTERPOSE(int, shm_unlink, const char* name) {
  return guarded(SYS_unlinkat, AT_FDCWD, in_shared_memory("", name), 0);
}

// A named semaphore is an unnamed one in a file.
PLAN_INTERPOSE(sem_t*, sem_open, const char* name, int flags, mode_t mode, unsigned value) {
  const std::string path = in_shared_memory("sem.", name);
  constexpr int kOpening = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
  if ((flags & O_CREAT) != 0) {
    sem_t semaphore{};
    if (::sem_init(&semaphore, 1, value) != 0) return SEM_FAILED;
    const int file = guarded(SYS_openat, AT_FDCWD, path, kOpening | O_CREAT | O_EXCL, mode);
    if (file >= 0) view::kernel(SYS_write, file, &semaphore, sizeof semaphore);
    if (file >= 0 || errno != EEXIST || (flags & O_EXCL) != 0) return mapped_semaphore(file);
  }
  return mapped_semaphore(guarded(SYS_openat, AT_FDCWD, path, kOpening));
}
PLAN_INTERPOSE(int, sem_close, sem_t* semaphore) {
  return static_cast<int>(with_errno(view::kernel(SYS_munmap, semaphore, sizeof(sem_t))));
}
PLAN_INTERPOSE(int, sem_unlink, const char* name) {
  return guarded(SYS_unlinkat, AT_FDCWD, in_shared_memory("sem.", name), 0);
}

}  // namespace plan::guard
