// without "NAME..." COMMAND... runs a command as on a machine that refuses those system calls.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <map>
#include <sstream>
#include <vector>

int main(int /*count*/, char** words) {
  constexpr uint32_t kCreateLandlockRuleset = 444;
  const std::map<std::string, uint32_t> numbers = {{"unshare", SYS_unshare},
                                                   {"mount", SYS_mount},
                                                   {"ptrace", SYS_ptrace},
                                                   {"landlock", kCreateLandlockRuleset}};
  std::vector<sock_filter> filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  std::istringstream names(words[1]);
  for (std::string name; names >> name;) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, numbers.at(name), 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
    ::execvp(words[2], words + 2);
  return 125;
}
