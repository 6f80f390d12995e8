#include "carried/simulated_card/shared_use.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

namespace plan::simulated {
namespace {

// Each process has a file there for each card that it uses, with one number in it.
const char* launch_folder() { return std::getenv("PLAN_TRIAL_REPORTS"); }

std::string name_start(const Card& card) { return "card-" + std::to_string(card.number) + "-"; }

}  // namespace

void publish_use(const Card& card, size_t used_bytes) {
  static auto* const files = new std::map<int, int>;
  if (launch_folder() == nullptr) return;
  const auto [file, is_new] = files->try_emplace(card.number);
  if (is_new) {
    const std::string path = launch_folder() + ("/" + name_start(card)) + std::to_string(::getpid());
    file->second = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  }
  std::ignore = ::pwrite(file->second, &used_bytes, sizeof used_bytes, 0);
}

std::optional<size_t> published_use(const Card& card) {
  std::optional<size_t> total_bytes;
  DIR* const folder = launch_folder() != nullptr ? ::opendir(launch_folder()) : nullptr;
  if (folder == nullptr) return total_bytes;
  const std::string start = name_start(card);
  while (const dirent* entry = ::readdir(folder)) {
    const std::string name = entry->d_name;
    if (!name.starts_with(start) || ::access(("/proc/" + name.substr(start.size())).c_str(), F_OK) != 0)
      continue;
    const int file = ::open((launch_folder() + ("/" + name)).c_str(), O_RDONLY | O_CLOEXEC);
    size_t bytes = 0;
    if (::read(file, &bytes, sizeof bytes) > 0) total_bytes = total_bytes.value_or(0) + bytes;
    ::close(file);
  }
  ::closedir(folder);
  return total_bytes;
}

}  // namespace plan::simulated
