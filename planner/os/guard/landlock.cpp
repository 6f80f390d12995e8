#include "os/guard/landlock.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "os/view/rules.hpp"

namespace plan {
namespace {

// From the kernel's linux/landlock.h, which the wheel's toolchain is too old to have.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr int kAskForVersion = 1;
constexpr int kRuleOnPathBeneath = 1;
constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kRemoveAndMakeAnything = 0x1ff << 4;
constexpr uint64_t kMoveBetweenFolders = 1 << 13;  // From version 2, before which no file could.
constexpr uint64_t kTruncate = 1 << 14;            // From version 3.

struct [[gnu::packed]] PathBeneath {
  uint64_t access;
  int32_t folder;
};

long landlock_version() { return ::syscall(kCreateRuleset, nullptr, 0, kAskForVersion); }

void require_success(long result) {
  if (result < 0)
    throw MachineError(strf("cannot guard the command with Landlock: {}", std::strerror(errno)));
}

// One by one, since a rule for /dev would cover the ordinary files of /dev/shm.
Strings places_of_devices() {
  Strings places = {"/proc"};
  std::error_code error;
  for (const auto& item : std::filesystem::directory_iterator("/dev", error)) {
    const std::filesystem::file_status status = item.symlink_status(error);
    if ((is_character_file(status) || is_directory(status)) && item.path() != view::kSharedMemoryFolder)
      places.push_back(item.path());
  }
  return places;
}

}  // namespace

bool has_landlock() { return landlock_version() >= 2; }

void write_only_in(const Strings& folders) {
  const uint64_t writing = kWriteFile | (landlock_version() >= 3 ? kTruncate : 0);
  const uint64_t changing = writing | kRemoveAndMakeAnything | kMoveBetweenFolders;
  const long ruleset = ::syscall(kCreateRuleset, &changing, sizeof changing, 0);
  require_success(ruleset);
  const auto allow = [&](const std::string& path, uint64_t access) {
    const PathBeneath rule{access, ::open(path.c_str(), O_PATH | O_CLOEXEC)};
    const long result = ::syscall(kAddRule, ruleset, kRuleOnPathBeneath, &rule, 0);
    ::close(rule.folder);
    return result;
  };
  for (const std::string& folder : folders) require_success(allow(folder, changing));
  for (const std::string& place : places_of_devices()) allow(place, writing);
  require_success(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  require_success(::syscall(kRestrictSelf, ruleset, 0));
  ::close(static_cast<int>(ruleset));
}

}  // namespace plan
