#pragma once

#include "config/config.hpp"
#include "solve/goal.hpp"

namespace plan {

// A config seen through the bindings of a description.
class BoundConfig {
 public:
  // `bound` is --bind, which overrides the description. A file that plan wrote itself brings its own
  // bindings.
  BoundConfig(Config source, ConfigRule bindings, const std::map<std::string, std::string>& bound);

  // The entry that holds a setting; null if there is none. Throws InputError when it is computed or set
  // twice.
  const Entry* find(const std::string& setting) const;
  // For settings that are only read: equal repeats do no harm. The value comes in plan's spelling.
  std::optional<Stated<std::string>> word(const std::string& setting) const;
  // All the entries of a setting with several keys, unchecked.
  std::vector<const Entry*> entries(const std::string& setting) const;
  bool has(const std::string& setting) const { return !entries(setting).empty(); }
  bool has_place_for(const std::string& setting) const;  // It is there, or can be added.
  // The one of `batch` and `batch_per_gpu` that this trainer's config has.
  const char* batch_setting() const {
    return rule.settings.contains("batch_per_gpu") ? "batch_per_gpu" : "batch";
  }
  bool has_batch() const { return has("batch") || has("batch_per_gpu"); }

  // These throw InputError with the line. `gpus` is the number to assume where the config does not say.
  Claims batch_claims(int gpus) const;
  std::optional<Stated<Size>> input(Size usual) const;
  std::optional<Stated<Size>> output() const;
  std::optional<Stated<std::vector<double>>> scales() const;
  [[noreturn]] void fail_missing(const std::string& setting) const;

  const Config config;
  const ConfigRule rule;

 private:
  std::optional<Stated<std::vector<int64_t>>> whole_numbers(const std::string& setting, int64_t least,
                                                            int64_t most) const;
  std::optional<Stated<int64_t>> whole_number(const std::string& setting, int64_t most) const;
  std::optional<Stated<Size>> sides(const std::string& setting) const;

  Strings all_keys_;
};

// The numbers in a literal, however its lists are nested. Throws InputError.
std::vector<double> numbers_in(const Entry& entry);

}  // namespace plan
