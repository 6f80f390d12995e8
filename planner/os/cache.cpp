#include "os/cache.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr Bytes kMostCacheBytes = 8 * kMiB;  // A file that grows past this starts again.
constexpr std::string_view kCacheVersion = "3";

// FNV-1a, which unlike std::hash is the same in every build.
uint64_t fnv_hash(std::string_view text, uint64_t hash = 0xcbf29ce484222325) {
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

std::string checksum(const std::string& identity, std::string_view line) {
  return strf("{:016x}", fnv_hash(line, fnv_hash(identity)));
}

}  // namespace

std::string cache_folder() {
  if (const std::string base = environment("XDG_CACHE_HOME"); !base.empty()) return base + "/plan";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/plan";
}

std::string digest_of(std::string_view bytes) { return checksum("", bytes); }

Cache::Cache(const std::string& identity, bool enabled) : identity_(strf("{} {}", kCacheVersion, identity)) {
  const std::string folder = cache_folder();
  if (!enabled || folder.empty()) return;
  path_ = strf("{}/{}.txt", folder, checksum(identity_, ""));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!std::filesystem::is_regular_file(path_, error)) return;
  try {
    for (const std::string& line : split(read_bytes(path_, kMostCacheBytes), '\n')) {
      const size_t key_end = line.find('\t');
      const size_t value_end = line.rfind('\t');
      if (key_end == value_end ||
          line.substr(value_end + 1) != checksum(identity_, line.substr(0, value_end)))
        continue;
      values_[line.substr(0, key_end)] = line.substr(key_end + 1, value_end - key_end - 1);
    }
  } catch (const InputError&) {
    std::filesystem::remove(path_, error);
  }
}

std::optional<std::string> Cache::find(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

void Cache::store(const std::string& key, const std::string& value) {
  values_[key] = value;
  stored_keys_.push_back(key);
  if (path_.empty()) return;
  const int descriptor = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor < 0) return;
  // The line break comes first, to close a line that a killed run left unfinished.
  const std::string entry = key + '\t' + value;
  const std::string line = '\n' + entry + '\t' + checksum(identity_, entry);
  std::ignore = ::write(descriptor, line.data(), line.size());
  ::close(descriptor);
}

}  // namespace plan
