#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace plan {

std::string cache_folder();  // Empty where the user has no home.
std::string trial_log_folder();

// Brings the cache within its limit, by dropping the files that were used longest ago. Any file that plan did
// not write is left alone.
void trim_cache();

// A short name for these bytes, which is the same in every build.
std::string digest_of(std::string_view bytes);

// Lines of text kept between runs under $XDG_CACHE_HOME/plan. Each line is appended whole and carries a
// checksum, so runs may share a file, and a damaged line is simply not there. Failing to read or write is
// never an error.
class Cache {
 public:
  // `identity` is everything the values depend on. Without `enabled`, nothing touches the disk.
  Cache(const std::string& identity, bool enabled);

  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& value);

  // For handing values from one process to another, which need not write them again.
  const std::vector<std::string>& stored_keys() const { return stored_keys_; }
  void learn(const std::string& key, const std::string& value) { values_[key] = value; }

 private:
  std::string identity_;
  std::string path_;
  std::vector<std::string> stored_keys_;
  std::unordered_map<std::string, std::string> values_;
};

}  // namespace plan
