#include "os/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/text.hpp"
#include "os/files.hpp"

namespace plan {
namespace {

constexpr Bytes kMostFileBytes = 8 * kMiB;  // A file that grows past this starts again.
constexpr Bytes kCacheLimitBytes = 256 * kMiB;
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

std::string trial_log_folder() { return cache_folder() + "/trials"; }

void trim_cache() {
  namespace fs = std::filesystem;
  if (cache_folder().empty()) return;
  std::string hash_pattern;
  for (size_t i = 0; i < digest_of("").size(); ++i) hash_pattern += "[0-9a-f]";
  std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> latest_first;
  std::error_code error;
  for (const std::string& folder : {cache_folder(), trial_log_folder()}) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
      if (fits_any({hash_pattern + ".txt", "plan-trial-*.log"}, file.path().filename()) &&
          file.is_regular_file(error))
        latest_first.emplace(file.last_write_time(error), file);
    }
  }
  Bytes total_bytes = 0;
  for (const auto& [time, file] : latest_first) {
    total_bytes += static_cast<Bytes>(file.file_size(error));
    if (total_bytes > kCacheLimitBytes) fs::remove(file, error);
  }
}

std::string digest_of(std::string_view bytes) { return checksum("", bytes); }

Cache::Cache(const std::string& identity, bool enabled) : identity_(strf("{} {}", kCacheVersion, identity)) {
  const std::string folder = cache_folder();
  if (!enabled || folder.empty()) return;
  path_ = strf("{}/{}.txt", folder, checksum(identity_, ""));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!std::filesystem::is_regular_file(path_, error)) return;
  ::utimensat(AT_FDCWD, path_.c_str(), nullptr, 0);  // Its time is that of its last use.
  try {
    for (const std::string& line : split(read_bytes(path_, kMostFileBytes), '\n')) {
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
